//! Turns what a job left in `out` into answers, in the same way for Linux and the mount.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use crate::answers::Answers;
use crate::parts::{Case, Part};

/// A case's files by path, each with its inode number and its `NAME=VALUE` words.
type Files<'a> = BTreeMap<&'a str, (&'a str, Vec<&'a str>)>;

pub fn answers(part: Part, cases: &[Case], out: &Path) -> Answers {
    let [results, before, after, log] = ["results", "before", "after", "log"]
        .map(|name| String::from_utf8_lossy(&fs::read(out.join(name)).unwrap()).into_owned());
    let (before, after, log) = (files(&before), files(&after), by_process(&log));
    assert_eq!(results.lines().count(), cases.len());

    let answer = |(case, line): (&Case, &str)| {
        let name = case.name();
        let [_, process, result, ref seen @ ..] = Vec::from_iter(line.split_whitespace())[..]
        else {
            panic!("not a result: {line}");
        };
        let lines = log.get(process).into_iter().flatten().copied();
        let facts = match part {
            Part::Permissions | Part::Dontaudit => permissions(lines),
            Part::Audit => Vec::from_iter(lines.filter_map(recorded).next()),
            Part::Hooks => hooks(lines, &before[&*name]),
            Part::Allowed | Part::Lacking | Part::Denying | Part::Guards => {
                // An error names its call unless that is the last.
                let last_call = format!("@{}", case.operation.last_call());
                let result = result.strip_suffix(&last_call).unwrap_or(result);
                let seen = BTreeSet::from_iter(seen.iter().map(|word| format!("saw {word}")));
                let changes = changes(&before[&*name], &after[&*name]);
                [result.into()]
                    .into_iter()
                    .chain(seen)
                    .chain(changes)
                    .collect()
            }
        };
        (name, facts)
    };
    cases.iter().zip(results.lines()).map(answer).collect()
}

fn files(text: &str) -> HashMap<&str, Files<'_>> {
    let mut cases = HashMap::<_, Files<'_>>::new();
    for line in text.lines() {
        let [case, path, inode, ref mut words @ ..] = Vec::from_iter(line.split(' '))[..] else {
            panic!("not a file: {line}");
        };
        // Attributes are listed in no particular order.
        words.sort_by_key(|word| word.ends_with("=set").then_some(*word));
        let files = cases.entry(case).or_default();
        files.insert(path, (inode, words.to_vec()));
    }
    cases
}

fn changes(before: &Files<'_>, after: &Files<'_>) -> Vec<String> {
    let change = |path: &&str| {
        let Some((_, new)) = after.get(path) else {
            return Some(format!("{path} gone"));
        };
        let old = before.get(path).map_or(&[][..], |(_, words)| words);
        let gained = new.iter().filter(|word| !old.contains(word));
        let lost = old.iter().filter(|word| !new.contains(word));
        let unset = lost.filter_map(|word| Some(format!(" {}=unset", word.strip_suffix("=set")?)));
        let words = String::from_iter(gained.map(|word| format!(" {word}")).chain(unset));
        (!words.is_empty()).then(|| format!("{path}{words}"))
    };
    let paths = BTreeSet::from_iter(before.keys().chain(after.keys()));
    paths.into_iter().filter_map(change).collect()
}

fn field<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    (line.split(' ')).find_map(|word| word.strip_prefix(name)?.strip_prefix('='))
}

/// Audit records whole, and of a program's output what follows the process.
fn by_process(log: &str) -> HashMap<&str, Vec<&str>> {
    let mut processes = HashMap::<_, Vec<_>>::new();
    for line in log.lines() {
        let found = match line.split_once("@@ ") {
            Some((_, printed)) => printed.split_once(' '),
            None if line.starts_with("type=") => field(line, "pid").zip(Some(line)),
            None => None,
        };
        if let Some((process, text)) = found {
            processes.entry(process).or_default().push(text);
        }
    }
    processes
}

/// Each as `TYPE:CLASS:PERMISSION`, in no order and once, since the caches differ.
fn permissions<'a>(records: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut facts = BTreeSet::new();
    for record in records.filter(|record| record.starts_with("type=AVC ")) {
        let target = field(record, "tcontext").and_then(|it| it.split(':').nth(2));
        let (target, class) = target.zip(field(record, "tclass")).expect(record);
        let verdict = if record.contains(" denied ") {
            "denied "
        } else {
            ""
        };
        for name in record
            .split(['{', '}'])
            .nth(1)
            .expect(record)
            .split_whitespace()
        {
            facts.insert(format!("{verdict}{target}:{class}:{name}"));
        }
    }
    facts.into_iter().collect()
}

fn recorded(record: &str) -> Option<String> {
    let counts = record.starts_with("type=SYSCALL ")
        && field(record, "key") == Some("\"rule\"")
        && field(record, "comm") != Some("\"prepare\"");
    counts.then(|| "recorded".into())
}

/// In the order of their first calls. An inode is `<PATH>`, `<new>`, or `<>` for none.
fn hooks<'a>(lines: impl Iterator<Item = &'a str>, files: &Files<'_>) -> Vec<String> {
    let with_path = |word: &str| {
        let Some((name, number)) = word.split_once('#') else {
            return word.into();
        };
        match files.iter().find(|(_, file)| file.0 == number) {
            Some((path, _)) => format!("{name}<{path}>"),
            None if number == "0" => format!("{name}<>"),
            None => format!("{name}<new>"),
        }
    };
    let mut facts = Vec::new();
    for line in lines.filter(|line| !line.starts_with("type=")) {
        let fact = Vec::from_iter(line.split(' ').map(with_path)).join(" ");
        if !facts.contains(&fact) {
            facts.push(fact);
        }
    }
    facts
}
