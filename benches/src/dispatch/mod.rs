//! The dispatch matrix: every dispatcher, on every shape of hook set, with the same module bodies.
//!
//! Each benchmark includes these files as a module of its own. From a library they would be
//! reached through the global offset table, and the direct calls would not be direct.

mod async_sets;
mod hook_sets;
mod lists;
pub mod modules;
pub mod paths;

use anyhow::{Result, ensure};
use lsm_core::{Builder, Error, Fallback, HookSet};
use modules::{Denied, File, MAX_MODULES, Task, Verdict};
use std::fmt;
use std::hint::black_box;

/// A way to call a hook's modules.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dispatcher {
    Builtin,
    BuiltinPortable,
    Slots,
    Unlikely,
    Portable,
    Enum,
    Direct,
    Boxed,
    List,
    Retpoline,
    StaticKey,
    Tracing,
    AsyncBuiltin,
    Async,
    AsyncTrait,
}

impl fmt::Display for Dispatcher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Builtin => "Built in",
            Self::BuiltinPortable => "Built in, not patched",
            Self::Slots => "Slots",
            Self::Unlikely => "Slots, `unlikely`",
            Self::Portable => "Portable dispatcher",
            Self::Enum => "`enum_dispatch`",
            Self::Direct => "Direct calls",
            Self::Boxed => "`Vec<Box<dyn>>`",
            Self::List => "Linked list",
            Self::Retpoline => "Linked list, retpolines",
            Self::StaticKey => "`static-keys`, off",
            Self::Tracing => "`tracing` event, off",
            Self::AsyncBuiltin => "Async hook, built in",
            Self::Async => "Async hook",
            Self::AsyncTrait => "`async_trait`",
        })
    }
}

/// What a module does on each hook.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Body {
    Small,
    /// Too large to inline.
    Large,
    /// The small body, as an `async fn`.
    Async,
}

/// How many hooks one iteration calls, and how many modules each of them has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub hooks: u32,
    pub modules: u32,
    pub body: Body,
}

impl Shape {
    pub const fn new(hooks: u32, modules: u32, body: Body) -> Self {
        Self {
            hooks,
            modules,
            body,
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.body {
            Body::Small => "",
            Body::Large => "large ",
            Body::Async => "async ",
        };
        match (self.hooks, self.modules) {
            (1, 1) => write!(f, "1 {kind}module"),
            (1, modules) => write!(f, "{modules} {kind}modules"),
            (hooks, modules) => write!(f, "{hooks} hooks × {modules}"),
        }
    }
}

const EXECUTE: u32 = 1;
const WRITE: u32 = 2;

/// The arguments of a hook call.
pub struct Request {
    task: Task,
    file: File,
    mask: u32,
}

impl Request {
    /// A write by user `uid` to a file that hook `class` protects.
    pub fn new(uid: u32, class: u32) -> Self {
        Self {
            task: Task { uid },
            file: File {
                forbidden: EXECUTE,
                class,
            },
            mask: WRITE,
        }
    }

    /// A request that every module allows.
    pub fn allowed() -> Self {
        Self::new(1000, 0)
    }

    /// The one loop: a host that calls hooks and gives up at the first refusal.
    ///
    /// The compiler is told that memory may change between iterations, so `state` is read afresh
    /// each time, as it would be at a host's call site.
    #[inline(always)]
    pub fn repeat<S, E>(
        &self,
        iterations: u64,
        state: &S,
        call: impl Fn(&S, &Task, &File, u32) -> Result<(), E>,
    ) -> Result<(), E> {
        // One by one: the fields of a tuple would be loaded again in every iteration.
        let (state, mask) = (black_box(state), black_box(self.mask));
        let (task, file) = (black_box(&self.task), black_box(&self.file));
        if iterations == 0 {
            return Ok(());
        }
        let mut left = iterations;
        start_cache_line();
        loop {
            call(state, task, file, mask)?;
            black_box(());
            // Last, since before a site, which changes the flags, it would need a separate test.
            left -= 1;
            if left == 0 {
                return Ok(());
            }
        }
    }

    /// The same loop for a host that expects every call to be stopped: it stores each denial or
    /// answer, and returns the last. It gives up with `Ok` at a call that no module stops.
    #[inline(always)]
    fn repeat_stopped<S>(
        &self,
        iterations: u64,
        state: &S,
        call: impl Fn(&S, &Task, &File, u32) -> Option<Denied>,
    ) -> Verdict {
        let last = std::cell::Cell::new(Ok(()));
        let last = black_box(&last);
        let all_stopped = self.repeat(
            iterations,
            state,
            #[inline(always)]
            move |state, task, file, mask| {
                let stop = call(state, task, file, mask).ok_or(())?;
                last.set(Err(stop));
                Ok(())
            },
        );
        match all_stopped {
            Ok(()) => last.get(),
            Err(()) => Ok(()),
        }
    }
}

/// A loop of a few cycles can double its time by straddling a cache line, so all start alike.
///
/// The compiler sets up a few registers after this, then pads to 16 bytes. So this stops 15 short.
#[allow(unsafe_code)]
#[inline(always)]
fn start_cache_line() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the assembler pads code with no-ops.
    unsafe {
        std::arch::asm!(
            ".p2align 6",
            ".nops 49",
            options(nomem, nostack, preserves_flags)
        );
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: the assembler pads code with no-ops.
    unsafe {
        std::arch::asm!(".p2align 6", options(nomem, nostack, preserves_flags));
    }
}

type Run = dyn Fn(&Request, u64) -> Verdict;

/// One dispatcher on one shape.
pub struct Cell {
    pub dispatcher: Dispatcher,
    pub shape: Shape,
    run: Box<Run>,
}

impl Cell {
    fn new(
        dispatcher: Dispatcher,
        shape: Shape,
        run: impl Fn(&Request, u64) -> Verdict + 'static,
    ) -> Self {
        Self {
            dispatcher,
            shape,
            run: Box::new(run),
        }
    }

    /// Calls each of the shape's hooks `iterations` times, with a request that is allowed.
    pub fn run(&self, iterations: u64) {
        assert_eq!((self.run)(&Request::allowed(), iterations), Ok(()));
    }

    /// Proves that every module of the shape, and no other, runs on every hook.
    fn verify(&self) -> Result<()> {
        for hook in 0..self.shape.hooks {
            for module in 0..MAX_MODULES {
                let verdict = (self.run)(&Request::new(module, hook), 1);
                let expected = (module < self.shape.modules).then(|| Denied::by(module, hook));
                ensure!(
                    verdict.err() == expected,
                    "{}, {}: module {module} on hook {hook} gave {verdict:?}",
                    self.dispatcher,
                    self.shape
                );
            }
        }
        Ok(())
    }
}

/// A cell of the caller's `SHAPE`, whose iteration evaluates each `$call` at a site of its own.
///
/// Memory may change after each, so that no module's work is merged with the next site's. A peer's
/// `Vec` is still read once for the whole row, which favours it.
macro_rules! cell {
    ($dispatcher:expr, $state:expr, |$name:pat_param, $task:ident, $file:ident, $mask:ident| $($call:expr;)*) => {{
        let state = $state;
        Cell::new($dispatcher, SHAPE, move |request, iterations| {
            request.repeat(iterations, &state, #[inline(always)] |$name, $task, $file, $mask| {
                $($call?;
                if SHAPE.hooks > 1 {
                    std::hint::black_box(());
                })*
                Ok(())
            })
        })
    }};
}
use cell;

/// A builder for `$set::Security`, with the modules of the caller's `SHAPE`.
macro_rules! builder {
    ($set:ident) => {{
        let mut builder = lsm_core::Stack::<$set::Security>::builder();
        for_each_module!(MODULE < SHAPE.modules, {
            let name = ["a", "b", "c", "d", "e", "f", "g", "h"][MODULE as usize];
            builder = builder.module_as(name, Module::<MODULE>::new());
        });
        builder
    }};
}
use builder;

/// The cells that can run on this system.
#[derive(Default)]
pub struct Matrix {
    pub cells: Vec<Cell>,
    /// Why the cells that need patched code are missing, if they are.
    pub not_patched: Option<Fallback>,
}

impl Matrix {
    /// Boots the set that `cell` calls, and adds the cell unless patching is refused.
    fn add_if_patched<S: HookSet>(&mut self, builder: Builder<S>, cell: Cell) -> Result<()> {
        match builder.require_patched().boot() {
            Ok(_) => self.cells.push(cell),
            Err(Error::NotPatched(reason)) => self.not_patched = Some(reason),
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}

/// Boots every hook set and returns the cells, with their verdicts checked. Works once a process.
pub fn matrix() -> Result<Matrix> {
    let mut matrix = Matrix::default();
    hook_sets::add_to(&mut matrix)?;
    async_sets::add_to(&mut matrix)?;
    matrix.cells.iter().try_for_each(Cell::verify)?;
    Ok(matrix)
}
