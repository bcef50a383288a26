//! A host with every kind of hook, and what its observers and its log have seen.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use lsm_core::{Inspect, Stack, hooks, module};
use lsm_modules::Errno;
use lsm_modules::cel::{Interface, Policy, Rules};
use lsm_modules::record::Log;

#[derive(Inspect)]
pub struct Client {
    pub user: &'static str,
    pub groups: Vec<&'static str>,
    #[inspect(skip)]
    pub _token: &'static str,
}

pub fn ann() -> Client {
    Client {
        user: "ann",
        groups: vec!["dev"],
        _token: "hunter2",
    }
}

#[hooks(Kv, inspect)]
pub trait Hooks {
    fn set(&self, key: &str, size: i64) -> Result<(), Errno>;
    fn del(&self, client: &Client, key: &str) -> Result<(), Errno>;
    async fn auth(&self, user: &str, #[inspect(skip)] password: &str) -> Result<(), Errno>;
    fn tier(&self, user: &str) -> Result<Option<u32>, Errno>;
    fn owner(&self, key: &str) -> Option<u32>;
    fn closed(&self, rule: &str, module: u8, permissive: bool);
    fn scan(&self, numbers: &[u32]) -> Result<(), Errno>;
}

#[hooks(Http, inspect)]
pub trait HttpHooks {
    fn request(&self, size: i64) -> Result<(), Errno>;
    fn set(&self, cookie: &str) -> Result<(), Errno>;
}

pub struct Native;

#[module(name = "native")]
impl Hooks for Native {
    fn set(&self, key: &str, _: i64) -> Result<(), Errno> {
        if key == "sys" {
            Err(Errno::EROFS)
        } else {
            Ok(())
        }
    }

    async fn auth(&self, user: &str, _: &str) -> Result<(), Errno> {
        if user == "root" {
            Err(Errno::EROFS)
        } else {
            Ok(())
        }
    }

    fn tier(&self, _: &str) -> Result<Option<u32>, Errno> {
        Ok(Some(3))
    }
}

/// A file's text for one rule. `action` is `deny`, `audit` or `permissive`.
pub fn rule(name: &str, hook: &str, action: &str, condition: &str) -> String {
    let action = action.replace("permissive", "permissive = true\ndeny");
    format!("[[rule]]\nname = '{name}'\nhook = '{hook}'\n{action} = '{condition}'\n")
}

pub fn load(rules: &[String]) -> Rules {
    let loaded = Interface::of::<Kv>().parse("r.toml", rules.concat());
    loaded.unwrap_or_else(|error| panic!("{error}"))
}

#[derive(Clone, Default)]
pub struct Lines(Arc<Mutex<Vec<String>>>);

impl Lines {
    fn push(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub struct Host {
    pub stack: Stack<Kv>,
    pub policy: Policy,
    pub stops: Lines,
    /// The fields inside each record's `msg`.
    pub records: Lines,
}

impl Host {
    pub fn new(order: &str, rules: &[String]) -> Self {
        let (stops, records) = (Lines::default(), Lines::default());
        let (observed, written) = (stops.clone(), records.clone());
        let log = Log::to_fn(move |record| {
            let (_, fields) = record.body().split_once("msg='").unwrap();
            written.push(fields.trim_end_matches('\'').into());
        });
        let policy = Policy::new(load(rules), Some(log)).unwrap();
        let builder = Stack::<Kv>::builder()
            .module(Native)
            .module_with(policy.module(|errno| errno))
            .on_stop(move |stop| observed.push(stop.to_string()));
        Self {
            stack: builder.order(order).build().unwrap(),
            policy,
            stops,
            records,
        }
    }

    /// Each rule's matches and errors.
    pub fn counts(&self) -> Vec<(u64, u64)> {
        let rules = self.policy.rules();
        rules.iter().map(|r| (r.matches(), r.errors())).collect()
    }
}

pub fn now<T>(future: impl Future<Output = T>) -> T {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => panic!("no module here waits"),
    }
}
