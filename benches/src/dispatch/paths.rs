//! The paths other than a booted, patched call that every module allows, each beside the code that
//! a host would have written without the library.

use super::async_sets::poll_once;
use super::modules::{Denied, File, MAX_MODULES, Module, Task, Verdict, for_each_module};
use super::modules::{M0, M1, M2, M3};
use super::{Body, EXECUTE, Request, Run, Shape, builder};
use anyhow::{Context, Result, ensure};
use lsm_core::{Builder, Error, Fallback, HookSet, hooks, module};
use std::hint::black_box;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A way through the library. The first module denies or answers where the name says so, and
/// otherwise every module allows.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Path {
    DeniedBuiltin,
    DeniedSlots,
    AnsweredSlots,
    /// `stack.hooks()`, with the modules' types in `builtin`.
    StackBuiltin,
    StackOther,
    /// After `portable().boot()`, on a target that can be patched.
    Unpatched,
    /// The same on a target that cannot.
    Unpatchable,
    /// The future is a local, which the compiler may take apart.
    AsyncBuiltin,
    /// The future must be in memory, as that of a spawned task is.
    AsyncInMemory,
    /// The modules run in the reverse of `builtin`'s order. One module has no other order.
    Reordered,
    /// A denial that an observer counts.
    ObservedBuiltin,
    ObservedSlots,
}

/// A loop of hook calls.
pub struct Calls {
    /// Whether the measured request is one that the first module stops.
    stopped: bool,
    run: Box<Run>,
}

impl Calls {
    /// Calls the hook `iterations` times.
    pub fn run(&self, iterations: u64) {
        let (request, expected) = match self.stopped && iterations > 0 {
            true => (Request::new(0, 0), Err(Denied::by(0, 0))),
            false => (Request::allowed(), Ok(())),
        };
        assert_eq!((self.run)(&request, iterations), expected);
    }

    /// Proves that these modules and no others run, that module 0 is the first, and that a stop is
    /// observed once or never.
    fn verify(&self, modules: u32, observed: bool) -> Result<()> {
        let refused_by_all = Request {
            mask: EXECUTE,
            ..Request::allowed()
        };
        let requests = (0..MAX_MODULES).map(|module| (module, Request::new(module, 0)));
        for (module, request) in requests.chain([(0, refused_by_all)]) {
            let before = STOPS.load(Relaxed);
            let stop = (self.run)(&request, 1).err();
            let expected = (module < modules).then(|| Denied::by(module, 0));
            ensure!(stop == expected, "{stop:?}, not {expected:?}");
            let seen = STOPS.load(Relaxed) - before;
            ensure!(
                seen == u64::from(observed && stop.is_some()),
                "{seen} stops were observed"
            );
        }
        Ok(())
    }
}

/// One path and its peer, with the same modules.
pub struct Pair {
    pub path: Path,
    pub modules: u32,
    pub ours: Calls,
    pub peer: Calls,
}

/// The paths that can run in this build, on this system.
#[derive(Default)]
pub struct Paths {
    pub pairs: Vec<Pair>,
    /// Why those that need patched code are missing, if they are.
    pub not_patched: Option<Fallback>,
}

impl Paths {
    fn add(&mut self, path: Path, shape: Shape, ours: Calls, peer: Calls) -> Result<()> {
        let modules = shape.modules;
        let observed = matches!(path, Path::ObservedBuiltin | Path::ObservedSlots);
        for (side, calls) in [("ours", &ours), ("the peer", &peer)] {
            let verified = calls.verify(modules, observed);
            verified.with_context(|| format!("{path:?}, {shape}, {side}"))?;
        }
        self.pairs.push(Pair {
            path,
            modules,
            ours,
            peer,
        });
        Ok(())
    }

    /// Boots a set, and returns false if patching is refused.
    fn boot_patched<S: HookSet>(&mut self, builder: Builder<S>) -> Result<bool> {
        match builder.require_patched().boot() {
            Ok(_) => return Ok(true),
            Err(Error::NotPatched(reason)) => self.not_patched = Some(reason),
            Err(error) => return Err(error.into()),
        }
        Ok(false)
    }

    /// What `portable().boot()` measures here. Known only once patching has been tried.
    fn unpatched(&self) -> Path {
        match self.not_patched {
            Some(Fallback::Unsupported) => Path::Unpatchable,
            _ => Path::Unpatched,
        }
    }
}

#[inline(always)]
fn poll_in_memory(future: impl Future<Output = Verdict> + Send) -> Verdict {
    poll_once(black_box(pin!(future)))
}

static STOPS: AtomicU64 = AtomicU64::new(0);

/// The observer. A locked addition would hide the cost of reaching it.
#[inline]
fn count_stop() {
    STOPS.store(STOPS.load(Relaxed) + 1, Relaxed);
}

/// A loop around `$call`, which gives a `Verdict` if `allowed` and an `Option<Denied>` if `stopped`.
macro_rules! calls {
    (allowed, $($rest:tt)*) => { calls!(@ false, repeat, $($rest)*) };
    (stopped, $($rest:tt)*) => { calls!(@ true, repeat_stopped, $($rest)*) };
    (@ $stopped:literal, $repeat:ident, $state:expr, |$($argument:pat_param),*| $call:expr) => {{
        let state = $state;
        Calls {
            stopped: $stopped,
            run: Box::new(move |request, iterations| {
                request.$repeat(iterations, &state, #[inline(always)] |$($argument),*| $call)
            }),
        }
    }};
}

/// The hooks as written without the library. The query's answer is the denial that it would give.
trait Plain {
    fn permission(&self, task: &Task, file: &File, mask: u32) -> Verdict;
    fn objection(&self, task: &Task, file: &File, mask: u32) -> Option<Denied>;
}

/// The methods of `Plain`, and of every hook set here but the async one.
macro_rules! implement {
    ($(#$attribute:tt)? $hooks:ident) => {
        $(#$attribute)?
        impl<const MODULE: u32> $hooks for Module<MODULE> {
            #[inline]
            fn permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                self.0.check::<MODULE, 0, false>(task, file, mask)
            }

            #[inline]
            fn objection(&self, task: &Task, file: &File, mask: u32) -> Option<Denied> {
                self.0.check::<MODULE, 0, false>(task, file, mask).err()
            }
        }
    };
}

implement!(Plain);

impl<const MODULE: u32> Module<MODULE> {
    async fn awaited_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
        self.0.check::<MODULE, 0, false>(task, file, mask)
    }
}

/// A host's own dispatcher, over enums or trait objects. As a function of a slice, it compiles to a
/// longer loop.
macro_rules! ask_each {
    ($modules:ident.permission $arguments:tt) => {
        'chain: {
            for module in $modules {
                if let Err(denied) = module.permission $arguments {
                    break 'chain Err(denied);
                }
            }
            Ok(())
        }
    };
}

fn boxed(shape: Shape) -> Vec<Box<dyn Plain>> {
    let mut modules = Vec::<Box<dyn Plain>>::new();
    for_each_module!(MODULE < MAX_MODULES, {
        modules.push(Box::new(Module::<MODULE>::new()));
    });
    modules.truncate(shape.modules as usize);
    modules
}

/// Each boots once, so each way to boot has its own.
macro_rules! hook_set {
    ($name:ident, #$set:tt) => {
        mod $name {
            use super::*;

            #$set
            pub trait Hooks {
                fn permission(&self, task: &Task, file: &File, mask: u32) -> Verdict;
                fn objection(&self, task: &Task, file: &File, mask: u32) -> Option<Denied>;
            }

            implement!(#[module(name = "rule")] Hooks);
        }
    };
}

/// Boots `$set` unpatched, with the modules of the caller's `SHAPE`, and adds that path.
macro_rules! add_unpatched {
    ($paths:ident, $set:ident) => {{
        builder!($set).portable().boot()?;
        let ours = calls!(allowed, (), |(), task, file, mask| {
            $set::Security::permission(task, file, mask)
        });
        $paths.add($paths.unpatched(), SHAPE, ours, boxed_allowed(SHAPE))
    }};
}

fn boxed_allowed(shape: Shape) -> Calls {
    calls!(allowed, boxed(shape), |modules, task, file, mask| {
        ask_each!(modules.permission(task, file, mask))
    })
}

macro_rules! shape {
    ($name:ident, $modules:literal, known: $($known:ident)*, reversed: $($reversed:ident)*) => {
        mod $name {
            use super::*;

            const SHAPE: Shape = Shape::new(1, $modules, Body::Small);

            hook_set!(builtin, #[hooks(Security, builtin($($known),*))]);
            hook_set!(observed_builtin, #[hooks(Security, builtin($($known),*))]);
            hook_set!(reordered, #[hooks(Security, builtin($($reversed),*))]);
            hook_set!(slots, #[hooks(Security)]);
            hook_set!(observed_slots, #[hooks(Security)]);
            hook_set!(unpatched, #[hooks(Security)]);

            mod awaited {
                use super::*;

                #[hooks(Security, builtin($($known),*))]
                pub trait Hooks {
                    async fn permission(&self, task: &Task, file: &File, mask: u32) -> Verdict;
                }

                #[module(name = "rule")]
                impl<const MODULE: u32> Hooks for Module<MODULE> {
                    async fn permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                        self.0.check::<MODULE, 0, false>(task, file, mask)
                    }
                }
            }

            enum Known { $($known($known)),* }

            impl Known {
                fn all() -> Vec<Self> {
                    vec![$(Self::$known($known::new())),*]
                }

                #[inline]
                fn permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                    match self {
                        $(Self::$known(module) => module.permission(task, file, mask)),*
                    }
                }

                async fn awaited_permission(&self, task: &Task, file: &File, mask: u32) -> Verdict {
                    match self {
                        $(Self::$known(module) => module.awaited_permission(task, file, mask).await),*
                    }
                }
            }

            fn known_allowed() -> Calls {
                calls!(allowed, Known::all(), |modules, task, file, mask| {
                    ask_each!(modules.permission(task, file, mask))
                })
            }

            pub fn add_to(paths: &mut Paths) -> Result<()> {
                builder!(builtin).allow_remap().boot()?;
                paths.add(Path::DeniedBuiltin, SHAPE,
                    calls!(stopped, (), |(), task, file, mask| {
                        builtin::Security::permission(task, file, mask).err()
                    }),
                    calls!(stopped, Known::all(), |modules, task, file, mask| {
                        ask_each!(modules.permission(task, file, mask)).err()
                    }),
                )?;
                if paths.boot_patched(builder!(slots))? {
                    paths.add(Path::DeniedSlots, SHAPE,
                        calls!(stopped, (), |(), task, file, mask| {
                            slots::Security::permission(task, file, mask).err()
                        }),
                        calls!(stopped, boxed(SHAPE), |modules, task, file, mask| {
                            ask_each!(modules.permission(task, file, mask)).err()
                        }),
                    )?;
                    paths.add(Path::AnsweredSlots, SHAPE,
                        calls!(stopped, (), |(), task, file, mask| {
                            slots::Security::objection(task, file, mask)
                        }),
                        calls!(stopped, boxed(SHAPE), |modules, task, file, mask| {
                            modules.iter().find_map(|module| module.objection(task, file, mask))
                        }),
                    )?;
                }
                paths.add(Path::StackBuiltin, SHAPE,
                    calls!(allowed, builder!(builtin).build()?, |stack, task, file, mask| {
                        stack.hooks().permission(task, file, mask)
                    }),
                    known_allowed(),
                )?;
                paths.add(Path::StackOther, SHAPE,
                    calls!(allowed, builder!(slots).build()?, |stack, task, file, mask| {
                        stack.hooks().permission(task, file, mask)
                    }),
                    boxed_allowed(SHAPE),
                )?;
                add_unpatched!(paths, unpatched)?;
                builder!(awaited).boot()?;
                paths.add(Path::AsyncBuiltin, SHAPE,
                    calls!(allowed, (), |(), task, file, mask| {
                        poll_once(awaited::Security::permission(task, file, mask))
                    }),
                    calls!(allowed, Known::all(), |modules, task, file, mask| poll_once(async move {
                        for module in modules {
                            module.awaited_permission(task, file, mask).await?;
                        }
                        Ok(())
                    })),
                )?;
                paths.add(Path::AsyncInMemory, SHAPE,
                    calls!(allowed, (), |(), task, file, mask| {
                        poll_in_memory(awaited::Security::permission(task, file, mask))
                    }),
                    calls!(allowed, Known::all(), |modules, task, file, mask| poll_in_memory(async move {
                        for module in modules {
                            module.awaited_permission(task, file, mask).await?;
                        }
                        Ok(())
                    })),
                )?;
                if paths.boot_patched(builder!(reordered))? {
                    paths.add(Path::Reordered, SHAPE,
                        calls!(allowed, (), |(), task, file, mask| {
                            reordered::Security::permission(task, file, mask)
                        }),
                        known_allowed(),
                    )?;
                }
                builder!(observed_builtin).on_stop(|_| count_stop()).allow_remap().boot()?;
                paths.add(Path::ObservedBuiltin, SHAPE,
                    calls!(stopped, (), |(), task, file, mask| {
                        observed_builtin::Security::permission(task, file, mask).err()
                    }),
                    calls!(stopped, Known::all(), |modules, task, file, mask| {
                        ask_each!(modules.permission(task, file, mask)).err().inspect(|_| count_stop())
                    }),
                )?;
                if paths.boot_patched(builder!(observed_slots).on_stop(|_| count_stop()))? {
                    paths.add(Path::ObservedSlots, SHAPE,
                        calls!(stopped, (), |(), task, file, mask| {
                            observed_slots::Security::permission(task, file, mask).err()
                        }),
                        calls!(stopped, boxed(SHAPE), |modules, task, file, mask| {
                            ask_each!(modules.permission(task, file, mask)).err().inspect(|_| count_stop())
                        }),
                    )?;
                }
                Ok(())
            }
        }
    };
}

shape!(one, 1, known: M0, reversed: M0);
shape!(two, 2, known: M0 M1, reversed: M1 M0);
shape!(four, 4, known: M0 M1 M2 M3, reversed: M3 M2 M1 M0);
hook_set!(idle, #[hooks(Security)]);

/// Boots every hook set and returns the pairs, with their verdicts checked. Works once a process.
pub fn boot() -> Result<Paths> {
    let mut paths = Paths::default();
    one::add_to(&mut paths)?;
    two::add_to(&mut paths)?;
    four::add_to(&mut paths)?;
    const SHAPE: Shape = Shape::new(1, 0, Body::Small);
    add_unpatched!(paths, idle)?;
    // In the order of the table's rows.
    paths.pairs.sort_by_key(|pair| (pair.path, pair.modules));
    Ok(paths)
}
