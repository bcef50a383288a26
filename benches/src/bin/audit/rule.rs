//! The baseline's rules. It reads them itself, so that it shares no fault with the module.
//!
//! The parser takes only well-formed exit rules for x86-64, as `lsm audit check` lists them.

use lsm_modules::{Arch, FileId};

use crate::workload::file_id;

pub const MASK_WORDS: usize = 64;

pub const READ: u8 = 1;
pub const WRITE: u8 = 2;
pub const EXEC: u8 = 4;
pub const ATTR: u8 = 8;

pub struct Rule {
    pub mask: [u32; MASK_WORDS],
    pub always: bool,
    pub fields: Box<[Field]>,
    pub key: Box<str>,
}

pub enum Field {
    Number(Number, Op, u32),
    Compare(Number, Op, Number),
    Arch(Op, Arch),
    Perm(u8),
    Watch(Box<Target>, Reach),
    Exe(Op, Box<Target>),
    SubjectType(Op, Box<Box<str>>),
    /// Tests that one file must pass together.
    OneFile(Box<Rule>),
}

pub struct Target {
    pub path: Box<[u8]>,
    pub id: FileId,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    File,
    Tree,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Number {
    Pid,
    Auid,
    Uid,
    Euid,
    Gid,
    Exit,
    Success,
    Argument(u8),
    ObjUid,
    Inode,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Op {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    AnyBit,
    AllBits,
}

pub const OPS: [(&str, Op); 8] = [
    ("!=", Op::NotEqual),
    ("<=", Op::LessOrEqual),
    (">=", Op::GreaterOrEqual),
    ("&=", Op::AllBits),
    ("=", Op::Equal),
    ("<", Op::Less),
    (">", Op::Greater),
    ("&", Op::AnyBit),
];

/// The exit list that `text` builds.
pub fn exit_list(text: &str) -> Vec<Rule> {
    each_rule(text, |words| {
        let mut rule = rule(words);
        if let Some(tests) = one_file(words).filter(|tests| tests.fields.len() > 1) {
            let fields = rule
                .fields
                .into_iter()
                .chain([Field::OneFile(Box::new(tests))]);
            rule.fields = fields.collect();
        }
        rule
    })
}

/// For a rule about one file, the tests of that file.
pub fn one_file(words: &[&str]) -> Option<Rule> {
    let (mut kept, mut names_file) = (vec!["-a", "always,exit"], false);
    for option in words.chunks(2) {
        match (option[0], (option[0] == "-F").then(|| split(option[1]))) {
            ("-w", _) => {
                let fields = [Field::Watch(target(option[1]), Reach::File)].into();
                return Some(Rule {
                    fields,
                    ..rule(&kept)
                });
            }
            (_, Some(("path" | "inode", Op::Equal, _))) => names_file = true,
            (_, Some(("inode" | "obj_uid", ..))) => {}
            _ => continue,
        }
        kept.extend(option);
    }
    names_file.then(|| rule(&kept))
}

/// What `read` makes of each exit rule's words, in list order.
pub fn each_rule<T>(text: &str, read: impl Fn(&[&str]) -> T) -> Vec<T> {
    let mut list = Vec::new();
    for line in text.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        match words[..] {
            ["-w", ..] | ["-a", "always,exit" | "never,exit", ..] => list.push(read(&words)),
            ["-A", ..] => list.insert(0, read(&words)),
            _ => {}
        }
    }
    list
}

fn rule(words: &[&str]) -> Rule {
    let (mut mask, mut arch) = ([u32::MAX; MASK_WORDS], Arch::X86_64);
    let (mut fields, mut key) = (Vec::new(), "");
    for option in words.chunks(2) {
        match *option {
            ["-a" | "-A", _] | ["-S", "all"] => {}
            ["-w", path] => fields.push(Field::Watch(target(path), Reach::Tree)),
            ["-p", letters] => fields.push(perm(letters)),
            ["-k", text] => key = text,
            ["-S", names] => {
                mask = [0; MASK_WORDS];
                for number in names.split(',').map(|name| call_number(arch, name)) {
                    mask[number as usize / 32] |= 1 << (number % 32);
                }
            }
            ["-C", test] => {
                let (left, op, right) = split(test);
                fields.push(Field::Compare(number(left), op, number(right)));
            }
            ["-F", test] => match split(test) {
                ("key", _, text) => key = text,
                ("arch", op, name) => {
                    arch = match name {
                        "b32" => Arch::X86,
                        "aarch64" => Arch::Aarch64,
                        "arm" => Arch::Arm,
                        _ => Arch::X86_64,
                    };
                    fields.push(Field::Arch(op, arch));
                }
                ("perm", _, letters) => fields.push(perm(letters)),
                ("path", _, path) => fields.push(Field::Watch(target(path), Reach::File)),
                ("dir", _, path) => fields.push(Field::Watch(target(path), Reach::Tree)),
                ("exe", op, path) => fields.push(Field::Exe(op, target(path))),
                ("subj_type", op, name) => {
                    fields.push(Field::SubjectType(op, Box::new(name.into())))
                }
                (name, op, text) => fields.push(Field::Number(number(name), op, value(text))),
            },
            _ => panic!("the baseline does not know {option:?}"),
        }
    }
    Rule {
        mask,
        always: !words[1].starts_with("never"),
        fields: fields.into(),
        key: key.into(),
    }
}

fn split(test: &str) -> (&str, Op, &str) {
    let (name, rest) = test.split_at(test.find(['=', '!', '<', '>', '&']).expect(test));
    let (symbol, op) = (OPS.iter().find(|op| rest.starts_with(op.0))).expect(test);
    (name, *op, &rest[symbol.len()..])
}

fn target(path: &str) -> Box<Target> {
    Box::new(Target {
        path: path.as_bytes().into(),
        id: file_id(path),
    })
}

fn perm(letters: &str) -> Field {
    let bits = letters
        .chars()
        .map(|letter| 1 << "rwxa".find(letter).expect(letters));
    Field::Perm(bits.sum())
}

fn number(name: &str) -> Number {
    match name {
        "pid" => Number::Pid,
        "auid" => Number::Auid,
        "uid" => Number::Uid,
        "euid" => Number::Euid,
        "gid" => Number::Gid,
        "exit" => Number::Exit,
        "success" => Number::Success,
        "a0" | "a1" | "a2" | "a3" => Number::Argument(name.as_bytes()[1] - b'0'),
        "obj_uid" => Number::ObjUid,
        "inode" => Number::Inode,
        _ => panic!("the baseline does not know the field {name}"),
    }
}

fn value(text: &str) -> u32 {
    let number = match (text, text.strip_prefix("0x")) {
        ("-EPERM", _) => Ok(-1),
        ("-EACCES", _) => Ok(-13),
        (_, Some(digits)) => i64::from_str_radix(digits, 16),
        _ => text.parse(),
    };
    number.expect(text) as u32
}

pub fn call_number(arch: Arch, name: &str) -> u32 {
    known_call(arch, name).unwrap_or_else(|| name.parse().expect(name))
}

pub fn known_call(arch: Arch, name: &str) -> Option<u32> {
    let number = match arch {
        Arch::X86 => name.parse::<syscalls::x86::Sysno>().ok()?.id(),
        Arch::Aarch64 => name.parse::<syscalls::aarch64::Sysno>().ok()?.id(),
        Arch::Arm => name.parse::<syscalls::arm::Sysno>().ok()?.id(),
        _ => name.parse::<syscalls::x86_64::Sysno>().ok()?.id(),
    };
    Some(number as u32)
}
