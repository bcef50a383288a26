//! The list in `differences.txt`, whose first lines give its form.
//!
//! An entry excuses nothing: it edits Linux's answer, and the mount must give exactly the outcome.

use std::collections::BTreeMap;

use crate::answers::Answers;
use crate::parts::Part;

pub struct List(Vec<Entry>);

struct Entry {
    line: usize,
    parts: String,
    edits: Vec<Edit>,
    /// Each has one pattern for the operation, and perhaps more for who and for the variant.
    cases: Vec<String>,
}

enum Edit {
    Remove(String),
    Add(String),
    Move(String),
    Replace { word: String, with: String },
}

/// What the list makes of Linux's answer.
#[derive(Clone, Default, PartialEq)]
struct Expected {
    in_order: Vec<String>,
    added: Vec<String>,
    /// The patterns of facts that are out of order.
    moved: Vec<String>,
}

/// `*` stands for any text, and commas separate alternatives.
pub fn matches(pattern: &str, text: &str) -> bool {
    fn glob(pattern: &str, text: &str) -> bool {
        let Some((start, rest)) = pattern.split_once('*') else {
            return pattern == text;
        };
        (text.strip_prefix(start))
            .is_some_and(|text| (0..=text.len()).any(|at| glob(rest, &text[at..])))
    }
    pattern.split(',').any(|pattern| glob(pattern, text))
}

fn selects(pattern: &str, case: &str) -> bool {
    let mut pieces = case.split('.');
    (pattern.split('.')).all(|pattern| matches(pattern, pieces.next().unwrap_or_default()))
}

impl List {
    pub fn parse(text: &str) -> Self {
        let mut entries = Vec::new();
        let mut lines = text.lines().zip(1..).peekable();
        while let Some((first, line)) = lines.next() {
            if first.is_empty() || first.starts_with('#') {
                continue;
            }
            let mut text = first.to_owned();
            while let Some((more, _)) = lines.next_if(|(more, _)| more.starts_with(' ')) {
                text += more;
            }
            let entry = Entry::parse(&text, line);
            entries.push(entry.unwrap_or_else(|| panic!("line {line} is no entry: {text}")));
        }
        Self(entries)
    }

    fn of<'a>(&'a self, part: &'a str) -> impl Iterator<Item = &'a Entry> {
        (self.0.iter()).filter(move |entry| matches(&entry.parts, part))
    }

    /// The edits and patterns that change none of Linux's answers.
    pub fn needless(&self, part: &str, linux: &Answers) -> Vec<String> {
        let mut faults = Vec::new();
        let mut expected = Vec::from_iter(linux.iter().map(|(case, it)| (case, Expected::of(it))));
        for entry in self.of(part) {
            let (mut edits, mut patterns) = (vec![false; entry.edits.len()], Vec::new());
            for (case, answer) in expected.iter_mut().filter(|(case, _)| entry.selects(case)) {
                for (edit, is_used) in entry.edits.iter().zip(&mut edits) {
                    if answer.apply(edit) {
                        *is_used = true;
                        patterns.extend(entry.cases.iter().filter(|it| selects(it, case)));
                    }
                }
            }
            let idle_edits = (1..).zip(edits).filter(|(_, is_used)| !is_used);
            let idle_patterns = entry.cases.iter().filter(|it| !patterns.contains(it));
            let idle = (idle_edits.map(|(number, _)| format!("edit {number}")))
                .chain(idle_patterns.cloned());
            faults.extend(idle.map(|it| format!("line {}: {it} changes nothing", entry.line)));
        }
        faults
    }

    /// Takes Linux's answer, the mount's and the name of each case. Gives the entries that are
    /// missing, in the list's form.
    pub fn unexplained<'a>(
        &self,
        part: &str,
        cases: impl IntoIterator<Item = (&'a Vec<String>, &'a Vec<String>, String)>,
    ) -> Vec<String> {
        let mut missing = BTreeMap::<_, Vec<_>>::new();
        for (linux, mount, case) in cases {
            let (mut expected, mut lines) = (Expected::of(linux), Vec::new());
            for entry in self.of(part).filter(|entry| entry.selects(&case)) {
                if entry.edits.iter().filter(|it| expected.apply(it)).count() > 0 {
                    lines.push(entry.line);
                }
            }
            let edits = expected.edits_to(mount).join("; ");
            if !edits.is_empty() {
                missing.entry((edits, lines)).or_default().push(case);
            }
        }
        let describe = |((edits, lines), cases): ((String, Vec<usize>), Vec<String>)| {
            let entry = format!("{part}: {edits} | {}", cases.join(" "));
            match lines.is_empty() {
                true => format!("not listed: {entry}"),
                false => format!("not as lines {lines:?} say: {entry}"),
            }
        };
        missing.into_iter().map(describe).collect()
    }
}

impl Entry {
    fn parse(text: &str, line: usize) -> Option<Self> {
        let (parts, rest) = text.split_once(':')?;
        let (edits, patterns) = rest.split_once('|')?;
        let is_part = |name| Part::ALL.iter().any(|part| part.name() == name);
        let mut cases = Vec::new();
        for pattern in patterns.split_whitespace() {
            let (operations, rest) = pattern.split_at(pattern.find('.').unwrap_or(pattern.len()));
            cases.extend(operations.split(',').map(|it| format!("{it}{rest}")));
        }
        (parts.split(',').all(is_part) && !cases.is_empty()).then_some(Self {
            line,
            parts: parts.into(),
            edits: edits.split(';').map(Edit::parse).collect::<Option<_>>()?,
            cases,
        })
    }

    fn selects(&self, case: &str) -> bool {
        self.cases.iter().any(|pattern| selects(pattern, case))
    }
}

impl Edit {
    fn parse(text: &str) -> Option<Self> {
        Some(match text.trim().split_once(' ')? {
            ("-", pattern) => Self::Remove(pattern.into()),
            ("+", fact) => Self::Add(fact.into()),
            ("~", pattern) => Self::Move(pattern.into()),
            (word, rest) => Self::Replace {
                word: word.into(),
                with: rest.strip_prefix("=> ")?.into(),
            },
        })
    }
}

impl Expected {
    fn of(linux: &[String]) -> Self {
        Self {
            in_order: linux.into(),
            ..Self::default()
        }
    }

    /// Whether it changed anything.
    fn apply(&mut self, edit: &Edit) -> bool {
        let before = self.clone();
        match edit {
            Edit::Remove(pattern) => self.in_order.retain(|fact| !matches(pattern, fact)),
            Edit::Add(fact) if !self.has(fact) => self.added.push(fact.clone()),
            Edit::Move(pattern) if self.in_order.iter().any(|fact| matches(pattern, fact)) => {
                self.moved.push(pattern.clone());
            }
            Edit::Add(_) | Edit::Move(_) => {}
            Edit::Replace { word, with } => {
                for fact in &mut self.in_order {
                    let words = fact.split(' ');
                    let words = words.map(|it| if matches(word, it) { with } else { it });
                    *fact = Vec::from_iter(words).join(" ");
                }
            }
        }
        *self != before
    }

    fn has(&self, fact: &String) -> bool {
        self.in_order.contains(fact) || self.added.contains(fact)
    }

    /// Empty if the mount's answer is this one.
    fn edits_to(&self, mount: &[String]) -> Vec<String> {
        let facts = self.in_order.iter().chain(&self.added);
        let lost = facts.filter(|fact| !mount.contains(fact));
        let gained = mount.iter().filter(|fact| !self.has(fact));
        let mut edits: Vec<_> = (lost.map(|fact| format!("- {fact}")))
            .chain(gained.map(|fact| format!("+ {fact}")))
            .collect();

        // The first fact that comes early in the mount's answer, if those of `moved` are left out.
        let early = |moved: &[String]| {
            let counts = |fact: &&String| {
                let is_shared = self.in_order.contains(fact) && mount.contains(fact);
                is_shared && !moved.iter().any(|pattern| matches(pattern, fact))
            };
            let mut pairs = (self.in_order.iter().filter(counts)).zip(mount.iter().filter(counts));
            pairs.find(|(linux, mount)| linux != mount)
        };
        match early(&self.moved) {
            Some((late, early)) => edits.push(format!("~ {early} (comes before {late})")),
            None if !self.moved.is_empty() && early(&[]).is_none() => {
                edits.push("(the order is Linux's)".into());
            }
            None => {}
        }
        edits
    }
}

#[test]
fn an_entry_holds_only_for_exactly_its_difference() {
    let facts = |text: &str| Vec::from_iter(text.split("; ").map(String::from));
    let linux = facts("a x=1; b; c");
    for (entry, mount, holds) in [
        ("", "a x=1; b; c", true),
        ("", "a x=1; c", false),
        ("", "a x=1; c; b", false),
        ("hooks: - b | op", "a x=1; c", true),
        ("hooks: - b | op", "a x=1; b; c", false),
        ("hooks: - b | op", "c", false),
        ("hooks: - b | op", "a x=1; c; d", false),
        ("hooks: - b | op.other", "a x=1; c", false),
        ("audit: - b | op", "a x=1; c", false),
        ("hooks: - *; + d | o*.caps,owner", "d", true),
        ("hooks: - *; + * | op", "d", false),
        ("hooks: x=* => x=2 | op", "a x=2; b; c", true),
        ("hooks: x=* => x=2 | op", "a x=3; b; c", false),
        ("hooks: ~ c | op", "c; a x=1; b", true),
        ("hooks: ~ c | op", "c; b; a x=1", false),
        ("hooks: ~ c | op", "a x=1; b; c", false),
        ("hooks: - d | op", "a x=1; b; c", false),
        ("hooks: - b | op typo", "a x=1; c", false),
    ] {
        let (list, name) = (List::parse(entry), String::from("op.owner"));
        let mut faults = list.needless("hooks", &[(name.clone(), linux.clone())].into());
        faults.extend(list.unexplained("hooks", [(&linux, &facts(mount), name)]));
        assert_eq!(faults.is_empty(), holds, "{entry} for {mount}: {faults:?}");
    }
}
