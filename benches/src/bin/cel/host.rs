//! A host, with the same decisions as a native module and as rules.

use anyhow::Result;
use lsm_core::inspect::InspectedSet;
use lsm_core::{Inspect, Stack, hooks, module};
use lsm_modules::Errno;
use lsm_modules::cel::{Interface, Policy};

pub const TWO_INTEGERS: &str = "document.owner != client.user";
pub const PREFIX_AND_GROUP: &str = r#"key.startsWith("prod/") && !("ops" in client.groups)"#;

#[derive(Inspect)]
pub struct Client {
    pub user: u32,
    pub name: String,
    pub groups: Vec<String>,
}

#[derive(Inspect)]
pub struct Document {
    pub owner: u32,
    pub size: u64,
}

/// Each is a set of its own, so that all are booted and patched in one process.
macro_rules! hook_sets {
    ($($set:ident: $hooks:ident),*) => {$(
        #[hooks($set, inspect)]
        pub trait $hooks {
            fn open(&self, client: &Client, document: &Document) -> Result<(), Errno>;
            fn delete(&self, client: &Client, key: &str) -> Result<(), Errno>;
            fn get(&self, key: &str) -> Result<(), Errno>;
            fn ping(&self, key: &str) -> Result<(), Errno>;
        }
    )*};
}

hook_sets!(Native: NativeHooks, Few: FewHooks, Many: ManyHooks);

struct Policies;

#[module(name = "policies")]
impl NativeHooks for Policies {
    fn open(&self, client: &Client, document: &Document) -> Result<(), Errno> {
        deny_if(document.owner != client.user)
    }

    fn delete(&self, client: &Client, key: &str) -> Result<(), Errno> {
        deny_if(key.starts_with("prod/") && !client.groups.iter().any(|group| group == "ops"))
    }
}

fn deny_if(condition: bool) -> Result<(), Errno> {
    if condition {
        Err(Errno::EACCES)
    } else {
        Ok(())
    }
}

pub fn listed_key(number: usize) -> String {
    format!("secret/{number:05}")
}

fn policy<S: InspectedSet>(listed: usize, others: usize) -> Result<Policy> {
    let keys: Vec<_> = (0..listed).map(listed_key).collect();
    let mut rules = vec![
        ("open", TWO_INTEGERS.into()),
        ("get", format!("key in {keys:?}")),
        ("delete", PREFIX_AND_GROUP.into()),
    ];
    rules.extend((0..others).map(|number| ("delete", format!("key == \"{number}\""))));
    let file = rules.iter().enumerate().map(|(number, (hook, deny))| {
        format!("[[rule]]\nname = 'rule-{number}'\nhook = '{hook}'\ndeny = '{deny}'\n")
    });
    let rules = Interface::of::<S>().parse("rules.toml", file.collect::<String>())?;
    Ok(Policy::new(rules, None)?)
}

/// `Few` has a list of 10 on `get`. `Many` has one of 10,000, and 1,000 more rules on `delete`.
pub fn boot() -> Result<impl std::fmt::Display> {
    let (few, many) = (policy::<Few>(10, 0)?, policy::<Many>(10_000, 1000)?);
    (Stack::<Few>::builder().module_with(few.module(|errno| errno))).boot()?;
    (Stack::<Many>::builder().module_with(many.module(|errno| errno))).boot()?;
    let report = Stack::<Native>::builder().module(Policies).boot()?;
    Ok(report.backend())
}
