//! Safe code that writes by hand what the macros should, and gets it wrong on purpose.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use lsm_core::__private::*;
use lsm_core::{Error, HookSet, Stack};

/// Gives out another boot cell and other routes whenever `WHICH` changes.
enum Fickle {}

static WHICH: AtomicUsize = AtomicUsize::new(0);
static CELLS: [BootCell<Fickle>; 2] = [const { BootCell::new() }; 2];
static ROUTES: [Routes<Fickle, End, 1, 0>; 2] = [const { Routes::new() }; 2];

trait Hooks: Sync {
    fn count(&self);
}

impl HookTrait for dyn Hooks {
    type Set = Fickle;
}

struct Count;

impl Returns for Count {
    type Output = ();
}

impl Call for Count {
    type Set = Fickle;
    const INDEX: usize = 0;
    const AWAITED: bool = false;
    const UNLIKELY: bool = false;
}

impl<'m> Invoke<'m, dyn Hooks> for Count {
    fn invoke(&mut self, module: &'m (dyn Hooks + 'static)) {
        module.count();
    }
}

impl HookSet for Fickle {
    type View<'stack> = ();
    type Hooks = dyn Hooks;
    type Awaited = ();
    type Calls = ();

    const NAME: &'static str = "Fickle";
    const ALLOW_BEFORE_BOOT: bool = false;
    const HOOKS: &'static [HookInfo<Self>] = &[HookInfo::of::<Count>("count")];
    const CALLS: () = ();

    fn __view(_: &Stack<Self>) {}

    fn __boot_cell() -> &'static BootCell<Self> {
        &CELLS[WHICH.load(SeqCst)]
    }

    fn __routes() -> RouteTable<Self> {
        ROUTES[WHICH.load(SeqCst)].table()
    }
}

#[derive(Default)]
struct Counter(AtomicUsize);

impl Hooks for Counter {
    fn count(&self) {
        self.0.fetch_add(1, SeqCst);
    }
}

impl Describe<dyn Hooks> for Counter {
    const IMPLEMENTATIONS: &'static [Implementation<Fickle, Self>] =
        &[Implementation::plain::<Count>()];

    fn declaration() -> Declaration {
        Declaration {
            name: "counter",
            placement: Placement::Listed,
            exclusive: false,
        }
    }

    fn as_hooks(&self) -> &(dyn Hooks + 'static) {
        self
    }

    fn as_awaited(&self) -> &() {
        &()
    }
}

#[test]
fn a_set_with_two_boot_cells_boots_once() {
    let first = Arc::new(Counter::default());
    let boot = || {
        let builder = Stack::<Fickle>::builder().module_shared(Arc::clone(&first));
        builder.module_as("second", Counter::default()).boot()
    };
    boot().unwrap();
    WHICH.store(1, SeqCst);
    assert!(matches!(boot(), Err(Error::AlreadyBooted)));

    WHICH.store(0, SeqCst);
    call(&ROUTES[0], Count);
    assert_eq!(first.0.load(SeqCst), 1);
}

#[test]
#[should_panic = "the set has no such hook"]
fn no_identifier_is_past_the_last_hook() {
    hook_id::<Fickle>(1);
}
