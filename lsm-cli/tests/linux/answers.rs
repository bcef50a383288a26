//! The files in `answers/`. Under each operation, cases that have the same facts share them:
//!
//! ```text
//! chmod
//!   caps owner = ok; d/f mode=100600
//!   other = EPERM
//! ```
//!
//! Facts that do not fit on the line follow it, one a line.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::OnceLock;
use std::{env, fs};

use crate::job::Job;
use crate::parts::Part;

/// The facts of each case, by its name.
pub type Answers = BTreeMap<String, Vec<String>>;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/linux/answers");
const WIDTH: usize = 120;

/// With `LSM_RECORD`, it asks Linux first.
pub fn of_linux(part: Part) -> &'static Answers {
    static READ: [OnceLock<Answers>; Part::ALL.len()] = [const { OnceLock::new() }; _];
    READ[part as usize].get_or_init(|| {
        let path = Path::new(FOLDER).join(part.name()).with_extension("txt");
        if env::var_os("LSM_RECORD").is_some() {
            let (release, answers) = Job::new(part, "linux").on_linux();
            let (title, text) = (part.title(), to_text(&answers));
            fs::write(
                &path,
                format!("# {title}. Recorded on Linux {release}.\n{text}"),
            )
            .unwrap();
        }
        parse(&fs::read_to_string(path).unwrap())
    })
}

pub fn to_text(answers: &Answers) -> String {
    let mut operations = BTreeMap::<_, Vec<(Vec<_>, _)>>::new();
    for (name, facts) in answers {
        let (operation, case) = name.split_once('.').unwrap();
        let groups = operations.entry(operation).or_default();
        match groups.iter_mut().find(|(_, shared)| *shared == facts) {
            Some((cases, _)) => cases.push(case),
            None => groups.push((vec![case], facts)),
        }
    }
    let mut text = String::new();
    for (operation, groups) in operations {
        text += &format!("{operation}\n");
        for (cases, facts) in groups {
            let (cases, in_line) = (cases.join(" "), facts.join("; "));
            text += match facts.len() < 2 || cases.len() + in_line.len() < WIDTH {
                true => format!("  {cases} = {in_line}"),
                false => format!("  {cases} =\n    {}", facts.join("\n    ")),
            }
            .trim_end();
            text += "\n";
        }
    }
    text
}

fn parse(text: &str) -> Answers {
    let text = text.replace("\n    ", ";");
    let (mut answers, mut operation) = (Answers::new(), "");
    for line in text.lines() {
        let Some((cases, facts)) = line.strip_prefix("  ").and_then(|it| it.split_once(" ="))
        else {
            operation = line;
            continue;
        };
        let facts = facts.split(';').map(str::trim).filter(|it| !it.is_empty());
        for case in cases.split(' ') {
            let facts = facts.clone().map(String::from).collect();
            answers.insert(format!("{operation}.{case}"), facts);
        }
    }
    answers
}
