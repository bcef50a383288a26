//! `compare!`: what ran in each row, and the table's shape. No test asserts a time.

#![forbid(unsafe_code)]

extern crate lsm_core as renamed;

use std::future::{pending, poll_fn};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::Poll;
use std::time::Duration;

use renamed::bench::{Comparison, Dispatcher, Untimed};
use renamed::{Builder, Stack, Switch, compare, module};

use host::{Hooks, Security};

/// The fewest rounds.
const QUICK: Duration = Duration::ZERO;
const X86_64: bool = cfg!(target_arch = "x86_64");

/// How often each module has run.
type Seen = [u64; 3];

mod host {
    use super::{Seen, Write};

    #[renamed::hooks(Security, crate = renamed)]
    pub trait Hooks {
        fn write(&self, path: &str, seen: &mut Seen) -> Result<(), String>;
        fn r#move(&self, to: &mut dyn Write, seen: Option<&mut Seen>) -> Option<&str>;
        fn idle(&self);
        fn find(&self, key: &str, seen: &mut Seen) -> Result<Option<u8>, String>;
        async fn fetch(&self, key: &str, seen: &mut Seen) -> Result<Option<u8>, String>;
        #[cfg(any())]
        fn absent(&self, what: Undefined);
        async fn login(&self, user: &str, seen: &mut Seen) -> Result<(), String>;
    }
}

/// Counts its calls, and denies its own name.
struct Counter(usize, &'static str);

#[module(name = "counter", crate = renamed)]
impl Hooks for Counter {
    fn write(&self, path: &str, seen: &mut Seen) -> Result<(), String> {
        seen[self.0] += 1;
        if path == self.1 {
            return Err(path.into());
        }
        if path == "/slow" {
            std::thread::sleep(Duration::from_millis(1));
        }
        assert!(seen[self.0] != u64::MAX, "the module's own panic");
        Ok(())
    }

    fn r#move(&self, to: &mut dyn Write, seen: Option<&mut Seen>) -> Option<&str> {
        seen?[self.0] += 1;
        to.write_all(b".").unwrap();
        (self.0 == 1).then_some(self.1)
    }

    fn find(&self, key: &str, seen: &mut Seen) -> Result<Option<u8>, String> {
        self.write(key, seen)?;
        Ok((self.0 == 1).then_some(1))
    }

    async fn fetch(&self, key: &str, seen: &mut Seen) -> Result<Option<u8>, String> {
        self.find(key, seen)
    }

    async fn login(&self, user: &str, seen: &mut Seen) -> Result<(), String> {
        match user {
            "stuck" => pending().await,
            "slow" => yield_once().await,
            _ => {}
        }
        self.write(user, seen)
    }
}

async fn yield_once() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}

fn three() -> Builder<Security> {
    let builder = Stack::builder().module_as("a", Counter(0, "a"));
    let builder = builder.module_as("b", Counter(1, "b"));
    builder.module_as("c", Counter(2, "c"))
}

/// Checks the table's shape, and gives the lines below it.
#[track_caller]
fn notes(comparison: &Comparison) -> String {
    let text = comparison.to_string();
    let (table, notes) = text.split_once("\n\n").expect(&text);
    let cells = |line| str::split(line, '|').map(str::trim).collect();
    let rows: Vec<Vec<_>> = table.lines().map(cells).collect();
    assert_eq!(rows[0][2], "ns (95% interval)");
    let names: Vec<_> = rows[2..].iter().map(|row| row[1]).collect();
    assert_eq!(
        names,
        ["booted", "portable", "linked list", "retpoline list"]
    );
    use Dispatcher::{Booted, List, Portable, Retpoline};
    for (row, dispatcher) in rows[2..].iter().zip([Booted, Portable, List, Retpoline]) {
        let nanos = comparison.nanos(dispatcher).unwrap();
        assert_eq!(nanos.is_some(), X86_64 || dispatcher != Retpoline);
        let cell = nanos.map_or("missing: only on x86-64".into(), |nanos| nanos.to_string());
        assert_eq!(row[2], cell);
    }
    notes.into()
}

#[test]
fn every_row_runs_every_module_on_arguments_made_once() {
    let _scope = three().boot_scoped().unwrap();
    let (mut seen, mut made) = (Seen::default(), 0);
    let mut path = || {
        made += 1;
        String::from("/tmp")
    };
    let comparison = compare!(crate::host::Security::write(&path(), &mut seen), QUICK);
    assert!(notes(&comparison).starts_with("Security::write: a, b, c\n"));
    assert!(seen[0] > 0 && seen == [seen[0]; 3], "{seen:?}");
    assert_eq!(made, 1);
    assert!(notes(&compare!(Security::idle(), QUICK)).starts_with("Security::idle: no module\n"));
}

/// A call that outlasts a slice is made twice to learn that, and then once in each of eleven rounds.
const SLOW_CALLS: u64 = 2 + 11;
const ROWS: u64 = if X86_64 { 4 } else { 3 };

#[test]
fn no_row_leaves_its_calls_out() {
    let _scope = three().boot_scoped().unwrap();
    let mut seen = Seen::default();
    notes(&compare!(Security::write("/slow", &mut seen), QUICK));
    assert_eq!(seen, [ROWS * SLOW_CALLS; 3]);
}

#[test]
fn a_panic_in_any_row_reaches_the_caller() {
    let _scope = three().boot_scoped().unwrap();
    for row in 0..ROWS {
        // The rows begin with two calls each.
        let mut seen = [u64::MAX - 1 - 2 * row, 0, 0];
        let timed = || compare!(Security::write("/slow", &mut seen), QUICK);
        assert!(catch_unwind(AssertUnwindSafe(timed)).is_err());
        assert_eq!(seen, [u64::MAX, 2 * row, 2 * row]);
    }
}

#[test]
fn every_row_ends_at_a_denial_or_an_answer() {
    let _scope = three().boot_scoped().unwrap();
    let mut seen = Seen::default();
    notes(&compare!(Security::write("b", &mut seen), QUICK));
    assert!(seen[0] > 0 && seen == [seen[0], seen[0], 0], "{seen:?}");

    let (mut seen, mut to) = (Seen::default(), Vec::new());
    notes(&compare!(
        <Security>::r#move(&mut to, Some(&mut seen)),
        QUICK
    ));
    assert!(seen[0] > 0 && seen == [seen[0], seen[0], 0], "{seen:?}");
    assert_eq!(to.len() as u64, 2 * seen[0]);
}

#[test]
fn every_row_tells_observers_and_goes_past_a_permissive_module() {
    let stops = Arc::new(AtomicU64::new(0));
    let count = Arc::clone(&stops);
    let observed = three().on_stop(move |_| _ = count.fetch_add(1, Ordering::Relaxed));
    let _scope = observed.permissive("a").boot_scoped().unwrap();
    for (name, last_runs) in [("a", true), ("b", false)] {
        let mut seen = Seen::default();
        notes(&compare!(Security::write(name, &mut seen), QUICK));
        notes(&compare!(Security::login(name, &mut seen), QUICK));
        let calls = stops.swap(0, Ordering::Relaxed);
        assert!(calls > 0);
        assert_eq!(seen, [calls, calls, if last_runs { calls } else { 0 }]);
    }
}

/// Switches itself off in its first call.
struct Once(Switch);

#[module(name = "once", crate = renamed)]
impl Hooks for Once {
    fn write(&self, _: &str, seen: &mut Seen) -> Result<(), String> {
        seen[1] += 1;
        self.0.set(false).unwrap();
        Ok(())
    }
}

#[test]
fn no_row_calls_a_module_once_it_is_off() {
    let builder = Stack::<Security>::builder()
        .module_with(|init| Ok::<_, String>(Once(init.switch(Security::WRITE, true))));
    let _scope = builder.module(Counter(0, "a")).boot_scoped().unwrap();
    let mut seen = Seen::default();
    let comparison = compare!(Security::write("/tmp", &mut seen), QUICK);
    assert!(notes(&comparison).starts_with("Security::write: once (off), counter\n"));
    assert!(seen[0] > 1 && seen[1] == 1, "{seen:?}");
}

#[test]
fn every_row_waits_for_a_module_that_is_woken() {
    let _scope = three().boot_scoped().unwrap();
    let mut seen = Seen::default();
    notes(&compare!(Security::login("slow", &mut seen).await, QUICK));
    assert!(seen[0] > 0 && seen == [seen[0]; 3], "{seen:?}");
}

#[test]
fn a_module_that_nothing_wakes_is_an_error() {
    let _scope = three().boot_scoped().unwrap();
    let mut seen = Seen::default();
    let comparison = compare!(Security::login("stuck", &mut seen), QUICK);
    let (set, hook) = ("Security", "login");
    let error = Untimed::Stalled { set, hook };
    assert_eq!(comparison.nanos(Dispatcher::Booted), Err(error));
    assert_eq!(seen, [0; 3]);
}

#[test]
fn with_nothing_booted_it_says_to_boot() {
    let comparison = compare!(Security::idle());
    let error = Untimed::NotBooted { set: "Security" };
    assert_eq!(comparison.nanos(Dispatcher::List), Err(error));
    let text = comparison.to_string();
    assert!(
        text.starts_with("error: ") && text.contains("boot()"),
        "{text}"
    );
}

mod booted {
    use super::*;

    #[renamed::hooks(Kv, builtin(First))]
    pub trait KvHooks {
        fn get(&self, seen: &mut Seen);
    }

    pub struct First;
    struct Second;

    #[module(name = "first")]
    impl KvHooks for First {
        fn get(&self, seen: &mut Seen) {
            seen[0] += 1;
        }
    }

    #[module(name = "second")]
    impl KvHooks for Second {
        fn get(&self, seen: &mut Seen) {
            seen[1] += 1;
        }
    }

    #[test]
    fn every_row_runs_modules_in_line_and_in_slots_alike() {
        let builder = Stack::<Kv>::builder().module(First).module(Second);
        let report = builder.boot().unwrap();
        let mut seen = Seen::default();
        let notes = notes(&compare!(Kv::get(&mut seen), QUICK));
        let backend = report.backend();
        let expected = format!("Kv::get: first (in line), second\nback end: {backend}");
        assert!(notes.starts_with(&expected), "{notes}");
        assert!(seen[0] > 0 && seen[0] == seen[1], "{seen:?}");
    }
}

#[test]
fn every_row_stops_at_the_error_or_the_answer_of_a_query_that_can_fail() {
    let _scope = three().boot_scoped().unwrap();
    for (key, reached) in [("a", [1, 0, 0]), ("other", [1, 1, 0])] {
        let (mut plain, mut awaited) = ([0; 3], [0; 3]);
        _ = compare!(Security::find(key, &mut plain), QUICK);
        _ = compare!(Security::fetch(key, &mut awaited), QUICK);
        for seen in [plain, awaited] {
            assert!(seen[0] > 0);
            assert_eq!(seen, reached.map(|times| times * seen[0]));
        }
    }
}
