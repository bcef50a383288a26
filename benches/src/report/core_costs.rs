//! What blobs and switches cost: each is a loop with the feature, less the same loop without it.

use crate::dispatch::Request;
use crate::dispatch::modules::{Denied, File, Module, Task, Verdict};
use Slot::{AlsoOff, Fixed, Off};
use anyhow::{Context, Result, ensure};
use benches::Case;
use lsm_core::{Init, Key, Stack, Switch, hooks, module};
use std::convert::Infallible;
use std::hint::black_box;
use std::sync::{atomic::AtomicU32, mpsc};

/// The instructions that a feature adds, and the most that it may.
pub struct Cost {
    pub name: String,
    pub limit: Option<u32>,
}

/// A cost, with the case that pays it and the case that does not.
type Measured = (Cost, [Case<'static>; 2]);

#[derive(Clone, Copy)]
enum Slot {
    Fixed,
    Off,
    AlsoOff,
}

/// The loop that calls a booted hook.
type Calls = fn(&Request, u64) -> Verdict;

const FIXED: u32 = 0;
const OFF: u32 = 1;
const ALSO_OFF: u32 = 2;

macro_rules! module_impl {
    ($module:ident, $name:tt) => {
        #[module(name = $name)]
        impl Hooks for Module<$module> {
            fn file_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                self.0.check::<$module, 0, false>(task, file, mask)
            }
        }
    };
}

/// Declares a hook set and boots it with these slots, and with these builder options.
macro_rules! boot {
    (#$set:tt, $slots:expr $(, $option:ident)*) => {{
        mod set {
            use super::*;

            #$set
            pub trait Hooks {
                fn file_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict;
            }

            module_impl!(FIXED, "fixed");
            module_impl!(OFF, "off");
            module_impl!(ALSO_OFF, "also_off");
        }
        use set::Security;

        let (sender, switches) = mpsc::channel();
        let mut builder = Stack::<Security>::builder();
        for (slot, name) in $slots.into_iter().zip(["a", "b", "c"]) {
            let sender = sender.clone();
            let declare_switch = move |cx: &mut Init<Security>, module| {
                sender.send((module, cx.switch(Security::FILE_PERMISSION, false)))
            };
            builder = match slot {
                Fixed => builder.module_as(name, Module::<FIXED>::new()),
                Off => builder.module_with(move |cx| {
                    declare_switch(cx, OFF).map(|()| Module::<OFF>::new())
                }),
                AlsoOff => builder.module_with(move |cx| {
                    declare_switch(cx, ALSO_OFF).map(|()| Module::<ALSO_OFF>::new())
                }),
            };
        }
        builder$(.$option())*.boot()?;
        let calls: Calls = |request, iterations| {
            request.repeat(iterations, &(), |(), task, file, mask| Security::file_permission(task, file, mask))
        };
        verify_switches(calls, switches.try_iter())?;
        calls
    }};
    ($slots:expr $(, $option:ident)?) => {
        boot!(#[hooks(Security)], $slots $(, $option)?, require_patched)
    };
}

/// Every cost that can be measured here. Most need `patched` code.
pub fn all(patched: bool) -> Result<Vec<Measured>> {
    let mut costs = vec![blob_access()?];
    macro_rules! builtin_off {
        ($mode:literal, $option:ident) => {
            let alone = boot!(#[hooks(Security, builtin(Module<FIXED>))], [Fixed], $option);
            let unlisted =
                boot!(#[hooks(Security, builtin(Module<OFF>, Module<FIXED>))], [Fixed], $option);
            let before =
                boot!(#[hooks(Security, builtin(Module<OFF>, Module<FIXED>))], [Off, Fixed], $option);
            let after =
                boot!(#[hooks(Security, builtin(Module<FIXED>, Module<OFF>))], [Fixed, Off], $option);
            for (state, calls) in [
                ("not in the list", unlisted),
                ("switched off, before another", before),
                ("switched off, after another", after),
            ] {
                let name = format!("A built-in module {state}");
                costs.push(difference(&name, $mode, calls, alone, Some(3)));
            }
        };
    }
    builtin_off!("not patched", portable);
    if patched {
        builtin_off!("patched", require_patched);
        costs.extend(slots_off()?);
    }
    Ok(costs)
}

fn difference(name: &str, mode: &str, with: Calls, without: Calls, limit: Option<u32>) -> Measured {
    let name = format!("{name}, {mode}");
    let cases = [with, without].map(|calls| {
        Case::new(&name, move |iterations| {
            assert_eq!(calls(&Request::allowed(), iterations), Ok(()))
        })
    });
    (Cost { name, limit }, cases)
}

fn slots_off() -> Result<Vec<Measured>> {
    let none = boot!([Fixed; 0]);
    let one = boot!([Fixed]);
    let two = boot!([Fixed, Fixed]);
    let mut costs = Vec::new();
    let mut add = |name, mode, with, without, limit| {
        costs.push(difference(name, mode, with, without, limit));
    };
    macro_rules! slot_off {
        ($place:literal, $slots:expr, $without:expr) => {
            let name = concat!("A slot off, ", $place);
            add(name, "patched", boot!($slots), $without, Some(4));
            add(
                name,
                "gated",
                boot!($slots, gated_switches),
                $without,
                Some(4),
            );
        };
    }
    slot_off!("before two modules", [Off, Fixed, Fixed], two);
    slot_off!("between two modules", [Fixed, Off, Fixed], two);
    slot_off!("after two modules", [Fixed, Fixed, Off], two);
    slot_off!("after a lone module", [Fixed, Off], one);

    let built_in = boot!(#[hooks(Security, builtin(Module<OFF>))], [Off], require_patched);
    add(
        "A hook's only module built in and off",
        "patched",
        built_in,
        none,
        Some(3),
    );

    let only = "A hook's only module off";
    add(only, "patched", boot!([Off]), none, Some(0));
    add(
        "A hook's two modules off",
        "patched",
        boot!([Off, AlsoOff]),
        none,
        Some(0),
    );
    // A gated site must stay live for the day a flag is set, so it cannot cost what an empty one does.
    let gated = boot!([Off], gated_switches);
    add(only, "gated", gated, none, None);
    add(
        "A second slot off behind that one",
        "gated",
        boot!([Off, AlsoOff], gated_switches),
        gated,
        Some(4),
    );
    Ok(costs)
}

/// Proves that each switch has a module behind it, and leaves it off.
fn verify_switches(calls: Calls, switches: impl Iterator<Item = (u32, Switch)>) -> Result<()> {
    for (module, switch) in switches {
        for on in [true, false] {
            switch.set(on)?;
            let refusal = calls(&Request::new(module, 0), 1).err();
            ensure!(
                refusal == on.then_some(Denied::by(module, 0)),
                "a switch had no effect"
            );
        }
    }
    Ok(())
}

/// Finding a module's state in an object, with the key and the object both read from memory.
fn blob_access() -> Result<Measured> {
    #[hooks(Security)]
    trait Hooks {
        fn task_free(&self);
    }

    struct Labels(Key<Task, AtomicU32>);

    #[module(name = "labels")]
    impl Hooks for Labels {}

    let stack = Stack::<Security>::builder()
        .module_with(|cx| Ok::<_, Infallible>(Labels(cx.blob())))
        .build()?;
    let key = stack.module::<Labels>().context("the module is off")?.0;
    let blobs = stack.blobs::<Task>()?;
    let with = Case::new("blob access", move |iterations| {
        let (key, blobs) = (black_box(&key), black_box(&blobs));
        // Inside a closure that borrowed them, their fields would be read once for the whole loop.
        for _ in 0..iterations {
            black_box(key.get(blobs));
        }
    });
    let without = Case::new("no blob access", |iterations| {
        let state = AtomicU32::new(0);
        let state = black_box(&state);
        for _ in 0..iterations {
            black_box(state);
        }
    });
    let name = "Blob access".to_owned();
    Ok((
        Cost {
            name,
            limit: Some(6),
        },
        [with, without],
    ))
}
