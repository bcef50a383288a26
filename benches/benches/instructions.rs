//! The dispatch matrix and every path under iai-callgrind. Each benchmark makes 64,000 hook calls.
// iai-callgrind's macros make public items with no documentation.
#![allow(missing_docs)]

#[path = "../src/dispatch/mod.rs"]
mod dispatch;

use dispatch::paths::{Calls, Pair, Path};
use dispatch::{Body, Cell, Dispatcher, Shape};
use iai_callgrind::{
    Callgrind, EventKind, LibraryBenchmarkConfig, library_benchmark, library_benchmark_group, main,
};

const HOOK_CALLS: u32 = 64_000;

/// Runs outside the count, in the benchmark's own process.
fn boot(dispatcher: Dispatcher, hooks: u32, modules: u32) -> &'static Cell {
    let cells = dispatch::matrix().expect("the matrix boots").cells.leak();
    let wanted = (dispatcher, Shape::new(hooks, modules, Body::Small));
    let cell = cells
        .iter()
        .find(|cell| (cell.dispatcher, cell.shape) == wanted);
    cell.expect("this platform has the dispatcher")
}

macro_rules! matrix {
    ($($dispatcher:ident $shapes:tt)*) => {
        $(matrix!(@row $dispatcher $shapes);)*
        paste::paste! {
            library_benchmark_group!(name = matrix; benchmarks = $([<$dispatcher:snake _calls>]),*);
        }
    };
    (@row $dispatcher:ident all) => {
        matrix!(@row $dispatcher [1 x 0, 1 x 1, 1 x 2, 1 x 4, 1 x 8, 64 x 0, 64 x 1, 64 x 4]);
    };
    (@row $dispatcher:ident [$($hooks:literal x $modules:literal),*]) => {
        paste::paste! {
            #[library_benchmark]
            $(#[bench::[<hooks_ $hooks _modules_ $modules>](boot(Dispatcher::$dispatcher, $hooks, $modules))])*
            fn [<$dispatcher:snake _calls>](cell: &Cell) {
                cell.run((HOOK_CALLS / cell.shape.hooks).into());
            }
        }
    };
}

matrix! {
    Builtin all
    BuiltinPortable all
    Slots all
    Unlikely all
    Portable all
    Enum all
    Direct all
    Boxed all
    List all
    Retpoline all
    StaticKey [1 x 0, 64 x 0]
    Tracing [1 x 0, 64 x 0]
}

/// Also runs outside the count.
fn boot_path(path: Path, modules: u32) -> &'static Pair {
    let pairs = dispatch::paths::boot()
        .expect("the paths boot")
        .pairs
        .leak();
    let pair = pairs
        .iter()
        .find(|pair| (pair.path, pair.modules) == (path, modules));
    pair.expect("this platform has the path")
}

macro_rules! paths {
    ($($path:ident [$($modules:literal),*])*) => {
        paste::paste! {
            $(#[library_benchmark]
            $(#[bench::[<ours_ $modules>](&boot_path(Path::$path, $modules).ours)]
            #[bench::[<peer_ $modules>](&boot_path(Path::$path, $modules).peer)])*
            fn [<$path:snake _path>](calls: &Calls) {
                calls.run(HOOK_CALLS.into());
            })*
            library_benchmark_group!(name = paths; benchmarks = $([<$path:snake _path>]),*);
        }
    };
}

paths! {
    DeniedBuiltin [1, 2, 4]
    DeniedSlots [1, 2, 4]
    AnsweredSlots [1, 2, 4]
    StackBuiltin [1, 2, 4]
    StackOther [1, 2, 4]
    Unpatched [0, 1, 2, 4]
    AsyncBuiltin [1, 2, 4]
    Reordered [1, 2, 4]
    ObservedBuiltin [1, 2, 4]
    ObservedSlots [1, 2, 4]
}

fn config() -> LibraryBenchmarkConfig {
    // By default valgrind misses patches to file-backed code that it has already run.
    let mut callgrind =
        Callgrind::with_args(["--smc-check=all", "--branch-sim=yes", "--cache-sim=no"]);
    callgrind.format([EventKind::Ir, EventKind::Bi, EventKind::Bim, EventKind::Bcm]);
    let mut config = LibraryBenchmarkConfig::default();
    config.tool(callgrind);
    config
}

main!(config = config(); library_benchmark_groups = matrix, paths);
