//! Three versions of `lsm-core` in one program, each switching a site in the same function.
//!
//! The released version writes in place while the others copy the page, which loses an edit unless
//! they all take turns. It prints each version's back end.

use std::cell::Cell;
use std::convert::Infallible;
use std::thread;
use std::time::Duration;

macro_rules! on_version {
    ($name:ident, $core:ident $(, $option:ident)?) => {
        mod $name {
            #[$core::hooks(Security, before_boot = allow, crate = $core)]
            pub trait Hooks {
                fn read(&self) -> Result<(), ()>;
            }

            struct Deny($core::Switch);

            #[$core::module(name = "deny", crate = $core)]
            impl Hooks for Deny {
                fn read(&self) -> Result<(), ()> {
                    Err(())
                }
            }

            /// Boots, then switches many times, asking `denies` after each.
            pub fn run(denies: fn() -> bool) -> String {
                let deny = |cx: &mut $core::Init<Security>| {
                    Ok::<_, super::Infallible>(Deny(cx.switch(Security::READ, false)))
                };
                let builder = $core::Stack::<Security>::builder().module_with(deny);
                let report = builder$(.$option())?.boot().unwrap();
                let stack = $core::Stack::<Security>::booted().unwrap();
                for on in [true, false].repeat(500) {
                    stack.module::<Deny>().unwrap().0.set(on).unwrap();
                    assert_eq!(denies(), on, "{} lost an edit", stringify!($core));
                }
                report.backend().to_string()
            }
        }
    };
}

on_version!(on_released, released);
on_version!(on_current, current, allow_remap);
on_version!(on_next, next, allow_remap);

#[inline(never)]
fn denials() -> [bool; 3] {
    [
        on_released::Security::read().is_err(),
        on_current::Security::read().is_err(),
        on_next::Security::read().is_err(),
    ]
}

thread_local! {
    static REFUSE_FORCED_WRITES: Cell<bool> = const { Cell::new(false) };
}

/// Takes the place of the C library's, so that one thread can be made to remap.
#[unsafe(no_mangle)]
unsafe extern "C" fn pwrite64(file: i32, bytes: *const u8, len: usize, at: i64) -> isize {
    let file = if REFUSE_FORCED_WRITES.get() { -1 } else { file };
    // SAFETY: the caller upholds the system call's contract.
    unsafe { libc::syscall(libc::SYS_pwrite64, file, bytes, len, at) as isize }
}

/// Takes the place of the C library's, to leave time for an edit that the copy will lack.
#[unsafe(no_mangle)]
unsafe extern "C" fn mremap(from: usize, len: usize, new: usize, flags: i32, to: usize) -> isize {
    thread::sleep(Duration::from_micros(100));
    // SAFETY: the caller upholds the system call's contract.
    unsafe { libc::syscall(libc::SYS_mremap, from, len, new, flags, to) as isize }
}

fn main() {
    let threads = [
        thread::spawn(|| on_released::run(|| denials()[0])),
        thread::spawn(|| {
            REFUSE_FORCED_WRITES.set(true);
            on_current::run(|| denials()[1])
        }),
        thread::spawn(|| {
            REFUSE_FORCED_WRITES.set(true);
            on_next::run(|| denials()[2])
        }),
    ];
    for thread in threads {
        println!("{}", thread.join().unwrap());
    }

    // Each version also has a registry of its own.
    sites::boot(2, current::Builder::allow_remap);
    sites::check_switching();
    let registered = next::Stack::<on_next::Security>::builder().order("registered");
    assert_eq!(registered.build().unwrap().hooks().read(), Err(()));
}

#[derive(Default)]
struct Registered;

#[next::module(name = "registered", register, crate = next)]
impl on_next::Hooks for Registered {
    fn read(&self) -> Result<(), ()> {
        Err(())
    }
}
