//! The table in `operations.txt`.

#[derive(Clone, Copy)]
pub struct Operation {
    pub name: &'static str,
    steps: &'static str,
    is_only_by_name: bool,
}

/// The steps that are no system calls.
const HELPERS: [&str; 4] = ["show(", "peek(", "poke(", "needs("];

fn table() -> impl Iterator<Item = Operation> {
    let lines = include_str!("operations.txt").lines();
    let rows = lines.filter(|line| !line.trim().is_empty() && !line.starts_with('#'));
    rows.map(|row| {
        let (name, steps) = row.split_once(char::is_whitespace).expect(row);
        Operation {
            name: name.trim_matches(['[', ']']),
            steps,
            is_only_by_name: name.starts_with('['),
        }
    })
}

impl Operation {
    pub fn all() -> impl Iterator<Item = Self> {
        table().filter(|operation| !operation.is_only_by_name)
    }

    pub fn named(name: &str) -> Self {
        table().find(|row| row.name == name).expect(name)
    }

    /// The table as C, for `job/calls.c`.
    pub fn header() -> String {
        table().map(Self::as_c).collect()
    }

    /// Its strings, among which are the files that it needs.
    pub fn strings(self) -> impl Iterator<Item = &'static str> {
        self.steps.split('"').skip(1).step_by(2)
    }

    pub fn names(self, path: &str) -> bool {
        self.strings().any(|string| string == path)
    }

    pub fn has_preparation(self) -> bool {
        self.steps().any(|step| step.starts_with("fd = "))
    }

    pub fn last_call(self) -> &'static str {
        let last = self.steps().filter(|step| !is_helper(step)).last();
        last.and_then(|step| step.split('(').next()).unwrap()
    }

    fn steps(self) -> impl Iterator<Item = &'static str> {
        self.steps.split(';').map(str::trim)
    }

    fn as_c(self) -> String {
        let call = |step: &str| format!("CALL({}", step.replacen('(', ", ", 1));
        let (mut preparation, mut steps) = (String::new(), String::new());
        for step in self.steps() {
            match step.strip_prefix("fd = ") {
                Some(step) => preparation += &format!("fd = {}; ", call(step)),
                None if is_helper(step) => steps += &format!("; {step}"),
                None => steps += &format!("; {}", call(step)),
            }
        }
        format!("OPERATION({}, {preparation}start(){steps})\n", self.name)
    }
}

fn is_helper(step: &str) -> bool {
    HELPERS.iter().any(|helper| step.starts_with(helper))
}
