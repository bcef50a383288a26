//! A stack of `early`, `rules` and `late`, which do as each call's `script` tells them.

use std::cell::RefCell;
use std::convert::Infallible;
use std::fmt;

use lsm_core::inspect::{self, Arguments, Deniable, Ending, Inspecting, Inspector, Value};
use lsm_core::{Builder, HookId, Reporter, Stack, Switch, hooks, module};

use crate::fixture::{in_own_processes, wait};

#[derive(Debug, PartialEq)]
pub struct Refused(pub &'static str);

impl fmt::Display for Refused {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// What `rules` denies with. Converting it first makes this call, if there is one.
pub struct Denial(Option<&'static str>);

impl From<Denial> for Refused {
    fn from(denial: Denial) -> Self {
        if let Some(script) = denial.0 {
            _ = Directory::check(script);
        }
        Self("rules")
    }
}

macro_rules! declare {
    ($($options:tt)*) => {
        #[hooks(Directory, inspect, before_boot = allow, $($options)*)]
        pub trait Hooks {
            fn check(&self, script: &str) -> Result<(), Refused>;
            fn find(&self, script: &str) -> Result<Option<&str>, Refused>;
            async fn fetch(&self, script: &str) -> Result<Option<&str>, Refused>;
            fn label(&self, script: &str) -> Option<&str>;
            #[hook(unlikely)]
            fn note(&self, script: &str);
        }
    };
}
super::with_options!(declare);

thread_local! {
    static LOG: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// What observers and followers have been told on this thread since the last call.
pub fn told() -> Vec<String> {
    LOG.take()
}

fn log(line: String) {
    LOG.with_borrow_mut(|log| log.push(line));
}

/// Acts on the words `NAME:deny`, `NAME:answer` and `NAME:wait`.
pub struct Native(&'static str);

impl Native {
    fn is_told(&self, script: &str, verb: &str) -> bool {
        (script.split(' ')).any(|word| word.split_once(':') == Some((self.0, verb)))
    }
}

#[module(name = "native")]
impl Hooks for Native {
    fn check(&self, script: &str) -> Result<(), Refused> {
        self.find(script).map(drop)
    }

    fn find(&self, script: &str) -> Result<Option<&str>, Refused> {
        match self.is_told(script, "deny") {
            true => Err(Refused(self.0)),
            false => Ok(self.label(script)),
        }
    }

    async fn fetch(&self, script: &str) -> Result<Option<&str>, Refused> {
        if self.is_told(script, "wait") {
            wait().await;
        }
        self.find(script)
    }

    fn label(&self, script: &str) -> Option<&str> {
        self.is_told(script, "answer").then_some(self.0)
    }
}

/// Acts on the words `deny=PART`, `try=PART`, `nest=PART` and `unnamed`.
pub struct Rules {
    reporter: Reporter,
    pub calls: Vec<Switch>,
    pub endings: Vec<Switch>,
}

fn script<A: Arguments<Directory>>(arguments: &A) -> String {
    inspect::with_value(arguments, |all| match all {
        Value::Struct(fields) => match fields.get("script") {
            Some(Value::Str(script)) => script.to_owned(),
            other => panic!("{other:?}"),
        },
        other => panic!("{other:?}"),
    })
}

impl Inspector<Directory> for Rules {
    const NAME: &str = "rules";
    const FOLLOWS: bool = true;
    type Denial = Denial;

    fn check<A: Deniable<Directory, Denial>>(&self, arguments: &A) -> Result<(), Denial> {
        for word in script(arguments).split(' ') {
            match word.split_once('=') {
                Some(("try", part)) => self.reporter.would_deny(arguments, part, Denial(None)),
                Some((verb, part)) if A::HOOK.kind().can_deny() => {
                    self.reporter.blame(part);
                    return Err(Denial((verb == "nest").then_some("deny=inner")));
                }
                None if word == "unnamed" => return Err(Denial(None)),
                _ => {}
            }
        }
        Ok(())
    }

    fn ended<A: Arguments<Directory>>(&self, arguments: &A, ending: Ending<'_>) {
        log(format!("{}({}) {ending:?}", A::HOOK, script(arguments)));
    }
}

pub fn builder(following: bool) -> Builder<Directory> {
    Stack::builder()
        .module_as("early", Native("early"))
        .module_with(move |cx| {
            Ok::<_, Infallible>(Inspecting(Rules {
                reporter: cx.reporter::<Inspecting<Rules>>(),
                calls: HookId::all()
                    .map(|id| cx.advisory_switch(id, true))
                    .collect(),
                endings: HookId::all().map(|id| cx.follow(id, following)).collect(),
            }))
        })
        .module_as("late", Native("late"))
}

pub fn observed(builder: Builder<Directory>) -> Builder<Directory> {
    builder.on_stop(|stop| log(stop.to_string()))
}

#[derive(Clone, Copy)]
pub struct Host {
    pub stack: &'static Stack<Directory>,
    /// Whether it is called through `hooks()`.
    pub is_held: bool,
}

impl Host {
    pub fn rules(self) -> &'static Rules {
        &self.stack.module::<Inspecting<Rules>>().unwrap().0
    }
}

/// Patched, patched with gated switches, portable, as a value, and in a scope.
pub fn on_every_back_end(builder: Builder<Directory>, test: impl FnOnce(Host)) {
    in_own_processes(4 + u64::from(cfg!(feature = "std")), |case| {
        let builder = match case {
            0 | 3 => builder.allow_remap(),
            1 => builder.gated_switches(),
            #[cfg(feature = "std")]
            4 => {
                let scope = builder.boot_scoped().unwrap();
                let (stack, is_held) = (scope.stack(), false);
                return test(Host { stack, is_held });
            }
            _ => builder.portable(),
        };
        let (stack, is_held) = (builder.boot_stack().unwrap(), case == 3);
        test(Host { stack, is_held });
    });
}

macro_rules! call {
    ($host:expr, $hook:ident($script:expr)) => {
        match $host.is_held {
            true => $host.stack.hooks().$hook($script),
            false => super::fixture::Directory::$hook($script),
        }
    };
    ($host:expr, $hook:ident($script:expr).await) => {
        match $host.is_held {
            true => crate::fixture::block_on($host.stack.hooks().$hook($script)),
            false => crate::fixture::block_on(super::fixture::Directory::$hook($script)),
        }
    };
}
pub(super) use call;
