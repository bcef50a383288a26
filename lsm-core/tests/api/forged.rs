//! Safe code that writes by hand what the macros should, and gets it wrong on purpose.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use lsm_core::__private::*;
use lsm_core::{Error, HookSet, Stack};

use crate::fixture::in_own_process;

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

impl Observed for Count {}

impl Declared for Fickle {
    type Hooks = dyn Hooks;
    type Awaited = ();
    type Calls = ();

    const NAME: &'static str = "Fickle";
    const ALLOW_BEFORE_BOOT: bool = false;
    const HOOKS: &'static [HookInfo<Self>] = &[HookInfo::of::<Count>("count")];
    const CALLS: () = ();
}

impl HookSet for Fickle {
    type View<'stack> = ();

    const ROUTING: Routing<Self> = Routes::<Self, End, 1, 0>::ROUTING;

    fn __view(_: &Stack<Self>) {}

    fn __boot_cell() -> &'static BootCell<Self> {
        &CELLS[WHICH.load(SeqCst)]
    }

    fn __routes() -> SiteRoutes<Self> {
        ROUTES[WHICH.load(SeqCst)].erased()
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
            per_set: false,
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

/// Takes the place of `Count` in the set's numbering, and is another type.
struct Impostor<'a>(&'a mut bool);

impl Returns for Impostor<'_> {
    type Output = ();
}

impl Call for Impostor<'_> {
    type Set = Fickle;
    const INDEX: usize = 0;
    const AWAITED: bool = false;
    const UNLIKELY: bool = false;
}

impl Observed for Impostor<'_> {}

impl<'m> Invoke<'m, dyn Hooks> for Impostor<'_> {
    fn invoke(&mut self, _: &'m (dyn Hooks + 'static)) {
        *self.0 = true;
    }
}

#[test]
fn a_call_never_reaches_the_shim_of_another() {
    in_own_process(|| {
        let counter = Arc::new(Counter::default());
        let builder = Stack::<Fickle>::builder().module_shared(Arc::clone(&counter));
        builder.boot().unwrap();
        let mut invoked = false;
        call(&ROUTES[0], Impostor(&mut invoked));
        assert_eq!((invoked, counter.0.load(SeqCst)), (true, 0));
    });
}

#[test]
#[should_panic = "not this set's routes"]
fn a_stacks_routes_are_not_read_as_another_type() {
    static LONGER: Routes<Fickle, End, 1, 4> = Routes::new();
    call_on(&LONGER, &Stack::builder().build().unwrap(), Count);
}
