//! A hook set whose modules do as each call tells them, and a way to boot it many times.

use std::convert::Infallible;
use std::future::poll_fn;
use std::pin::pin;
use std::process::Command;
use std::sync::OnceLock;
use std::task::{Context, Poll, Waker};
use std::{env, thread};

use lsm_core::{Backend, Builder, Fallback, Switch, hooks, module};

pub const CAN_PATCH: bool = cfg!(all(
    feature = "std",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
));

const TAKES_A_WRITER: bool = cfg!(all(
    feature = "code-writer",
    target_os = "linux",
    any(target_arch = "x86_64", target_arch = "aarch64")
));

/// The back end that a plain boot gives on this target.
pub fn best_backend() -> Backend {
    match CAN_PATCH {
        true => Backend::Patched,
        false if TAKES_A_WRITER => Backend::Portable(Fallback::NoWriter),
        false => Backend::Portable(Fallback::Unsupported),
    }
}

/// Runs `scenario` once for each case, each time in a new process, since boot is once per process.
pub fn in_own_processes(cases: u64, scenario: impl FnOnce(u64)) {
    const CASE: &str = "LSM_TEST_CASE";
    const FINISHED: &str = "scenario finished";
    if let Ok(case) = env::var(CASE) {
        scenario(case.parse().unwrap());
        return println!("{FINISHED}");
    }
    let test = thread::current().name().unwrap().to_owned();
    for case in 0..cases {
        // The kernel cannot start an emulated program by itself.
        let runner = env::var("LSM_TEST_RUNNER").unwrap_or_default();
        let mut words: Vec<_> = runner.split_whitespace().map(Into::into).collect();
        words.push(env::current_exe().unwrap());
        let output = Command::new(&words[0])
            .args(&words[1..])
            .args([&test, "--exact", "--nocapture", "--include-ignored"])
            .env(CASE, case.to_string())
            .output()
            .unwrap();
        let (out, err) = (output.stdout, String::from_utf8_lossy(&output.stderr));
        let finished = String::from_utf8_lossy(&out).contains(FINISHED);
        let status = output.status;
        assert!(status.success() && finished, "case {case}: {status}\n{err}");
    }
}

pub fn in_own_process(scenario: impl FnOnce()) {
    in_own_processes(1, |_| scenario());
}

/// Which module denied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denied(pub u32);

macro_rules! declare_hooks {
    ($($options:tt)*) => {
        #[hooks(Security, $($options)*)]
        pub trait Hooks {
            /// Module `n` logs itself in `seen`, and denies if bit `n` of `deniers` is set.
            #[inspect(debug_result)]
            fn decide(&self, deniers: u32, #[inspect(debug)] seen: &mut Vec<u32>) -> Result<(), Denied>;
            /// As `decide`, but module `n` first waits once if bit `n` of `waiters` is set.
            async fn later(&self, waiters: u32, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied>;
            fn query(&self, answerers: u32, seen: &mut Vec<u32>) -> Option<&str>;
            #[hook(unlikely)]
            fn notify(&self, seen: &mut Vec<u32>);
            /// Each module calls `action` with its number.
            fn run(&self, action: &dyn Fn(u32) -> Result<(), Denied>) -> Result<(), Denied>;
            fn unused(&self) -> Result<(), Denied>;
        }
    };
}
super::with_options!(declare_hooks);

pub struct Scripted {
    number: u32,
    label: String,
}

impl Scripted {
    pub fn new(number: u32) -> Self {
        let label = format!("m{number}");
        Self { number, label }
    }
}

fn decide(number: u32, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
    seen.push(number);
    match deniers >> number & 1 {
        0 => Ok(()),
        _ => Err(Denied(number)),
    }
}

async fn later(number: u32, waiters: u32, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
    if waiters >> number & 1 == 1 {
        wait().await;
    }
    decide(number, deniers, seen)
}

pub fn wait() -> impl Future<Output = ()> {
    let mut waited = false;
    poll_fn(move |context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut waited, true) {
            Poll::Ready(())
        } else {
            Poll::Pending
        }
    })
}

pub fn block_on<T>(future: impl Future<Output = T> + Send) -> T {
    let mut future = pin!(future);
    loop {
        if let Poll::Ready(result) = future
            .as_mut()
            .poll(&mut Context::from_waker(Waker::noop()))
        {
            return result;
        }
    }
}

#[module(name = "scripted")]
impl Hooks for Scripted {
    fn decide(&self, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
        decide(self.number, deniers, seen)
    }

    async fn later(&self, waiters: u32, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
        later(self.number, waiters, deniers, seen).await
    }

    fn query(&self, answerers: u32, seen: &mut Vec<u32>) -> Option<&str> {
        let answers = decide(self.number, answerers, seen).is_err();
        answers.then_some(&self.label)
    }

    fn notify(&self, seen: &mut Vec<u32>) {
        seen.push(self.number);
    }

    fn run(&self, action: &dyn Fn(u32) -> Result<(), Denied>) -> Result<(), Denied> {
        action(self.number)
    }
}

/// Offers `Scripted` modules named `m0`, `m1` and so on.
pub fn scripted(
    builder: Builder<Security>,
    numbers: impl Iterator<Item = u32>,
) -> Builder<Security> {
    numbers.fold(builder, |builder, number| {
        builder.module_as(format!("m{number}"), Scripted::new(number))
    })
}

/// A module with a switchable `decide`.
pub struct Switched {
    pub number: u32,
    pub switch: Switch,
}

#[module(name = "switched")]
impl Hooks for Switched {
    fn decide(&self, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
        decide(self.number, deniers, seen)
    }

    async fn later(&self, waiters: u32, deniers: u32, seen: &mut Vec<u32>) -> Result<(), Denied> {
        later(self.number, waiters, deniers, seen).await
    }
}

/// Offers a `Switched` module, named as `scripted` would name it.
pub fn switched(builder: Builder<Security>, number: u32, on: bool) -> Builder<Security> {
    builder.module_with_as(format!("m{number}"), move |cx| {
        let switch = cx.switch(Security::DECIDE, on);
        Ok::<_, Infallible>(Switched { number, switch })
    })
}

/// A stack on one back end.
pub enum Host {
    /// Called through the set's own functions.
    Booted,
    /// Called through `hooks()`.
    Held(&'static lsm_core::Stack<Security>),
}

impl Host {
    pub const BACK_ENDS: u64 = 5 + TAKES_A_WRITER as u64;

    /// Patched, patched with gated switches, booted but portable, built, booted and called as a
    /// value, and patched by the host's writer.
    pub fn start(builder: Builder<Security>, back_end: u64) -> Self {
        static HELD: OnceLock<lsm_core::Stack<Security>> = OnceLock::new();
        let (builder, expected) = match back_end % Self::BACK_ENDS {
            0 => (builder.allow_remap(), best_backend()),
            1 => (builder.gated_switches(), best_backend()),
            2 => (builder.portable(), Backend::Portable(Fallback::Requested)),
            3 => return Self::Held(HELD.get_or_init(|| builder.build().unwrap())),
            #[cfg(all(
                feature = "code-writer",
                target_os = "linux",
                any(target_arch = "x86_64", target_arch = "aarch64")
            ))]
            5 => (
                builder.code_writer(&crate::host_writer::POKE),
                Backend::Patched,
            ),
            _ => return Self::Held(builder.boot_stack().unwrap()),
        };
        let report = builder.boot().unwrap();
        if report.hooks().iter().all(|hook| hook.modules().len() <= 16) {
            assert_eq!(*report.backend(), expected);
        }
        Self::Booted
    }

    pub fn stack(&self) -> &lsm_core::Stack<Security> {
        match self {
            Self::Booted => lsm_core::Stack::booted().unwrap(),
            Self::Held(stack) => stack,
        }
    }

    pub fn switch(&self, number: u32) -> Option<&Switch> {
        let module = self.stack().module_named::<Switched>(&format!("m{number}"));
        module.map(|module| &module.switch)
    }

    /// The verdict of `decide`, and the modules that it reached.
    pub fn decide(&self, deniers: u32) -> (Result<(), Denied>, Vec<u32>) {
        let mut seen = Vec::new();
        (call!(self, decide(deniers, &mut seen)), seen)
    }
}

/// Calls a hook as the host's back end is called.
macro_rules! call {
    ($host:expr, $hook:ident($($argument:expr),*)) => {
        match $host {
            super::fixture::Host::Booted => super::fixture::Security::$hook($($argument),*),
            super::fixture::Host::Held(stack) => stack.hooks().$hook($($argument),*),
        }
    };
}
pub(crate) use call;
