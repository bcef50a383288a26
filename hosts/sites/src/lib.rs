//! The host's call sites, its boot, and the verdicts that it must give however it is built.

#![forbid(unsafe_code)]

use std::convert::Infallible;
use std::hint::black_box;

use hooks::{Guest, Security, Twin, Verdict};
use modules::{Ban, Tracer};
use security::{Backend, Blobs, Builder, Error, Key, Stack, guard};

macro_rules! operations {
    ($($name:ident: $hook:path,)*) => {$(
        #[guard($hook(uid), crate = security)]
        #[inline(never)]
        fn $name(uid: u32) -> Verdict {
            Ok(())
        }
    )*};
}

operations! {
    read: Security::read,
    // Identical to `read`, so the two may be folded.
    read_again: Security::read,
    write: Security::write,
    exec: Security::exec,
    trace: Security::trace,
    unused: Security::unused,
    twin_read: Twin::read,
}

/// Boots with `bans` modules on `read`, and prints the back end and its writer.
pub fn boot(bans: u32, option: fn(Builder<Security>) -> Builder<Security>) {
    let mut builder = Stack::<Security>::builder()
        .module_with(|cx| Ok::<_, Infallible>(Guest(cx.switch(Security::WRITE, false))))
        .module_with(|cx| Ok::<_, Infallible>(Tracer(cx.switch(Security::TRACE, false))));
    let mut list = String::from("guest,");
    for uid in 1..=bans {
        builder = builder.module_as(format!("ban{uid}"), Ban(uid, "ban"));
        list += &format!("ban{uid},");
    }
    let builder = option(builder).order(list + "locked,tracer");
    let report = builder.boot().unwrap();
    let write = &report.hooks()[Security::WRITE.index()];
    assert!(write.in_line().eq(["guest"]));
    let writer = report.writer().map(|writer| format!(" by {writer}"));
    println!("{}{}", report.backend(), writer.unwrap_or_default());

    let twins = Stack::<Twin>::builder().module(Ban(7, "twin"));
    let twin = twins.module_as("other", Ban(8, "other")).boot().unwrap();
    if *report.backend() == Backend::Patched {
        assert!(report.hooks().iter().all(|hook| hook.sites() > 0));
        assert_eq!(*twin.backend(), Backend::Patched);
    }
}

/// The first blobs of this executable or library, and their key.
pub fn first_blobs() -> (Blobs<()>, Key<(), u8>) {
    let (sender, key) = std::sync::mpsc::channel();
    let reserve =
        Stack::<Twin>::builder().module_with(move |cx| sender.send(cx.blob()).map(|()| Ban(0, "")));
    (
        reserve.build().unwrap().blobs().unwrap(),
        key.recv().unwrap(),
    )
}

/// Switches the tracer, and the built-in module with it.
pub fn switch_tracer(on: bool) -> Result<(), Error> {
    let stack = Stack::<Security>::booted().unwrap();
    stack.module::<Tracer>().unwrap().0.set(on)?;
    stack.module::<Guest>().unwrap().0.set(on)
}

/// Panics unless every verdict is right.
pub fn check(tracing: bool) {
    let uids = black_box([0, 1, 2, 99]);
    let (ban, locked) = (Err("ban"), Err("locked"));
    assert_eq!(uids.map(read), [Ok(()), ban, ban, Ok(())]);
    assert_eq!(uids.map(read_again), [Ok(()), ban, ban, Ok(())]);
    let guest = if tracing { Err("guest") } else { locked };
    assert_eq!(uids.map(write), [locked, ban, ban, guest]);
    assert_eq!(uids.map(exec), [Ok(()), locked, locked, locked]);
    assert_eq!(uids.map(unused), [Ok(()); 4]);
    assert_eq!(trace(0).err(), tracing.then_some("tracer"));
    let twins = black_box([1, 7, 8]).map(twin_read);
    assert_eq!(twins, [Ok(()), Err("twin"), Err("other")]);
}

/// Checks the verdicts with the tracer off, on and off again.
pub fn check_switching() {
    for on in [false, true, false] {
        switch_tracer(on).unwrap();
        check(on);
    }
}
