//! Hook sets and the hooks in them.

use core::any::TypeId;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;

use crate::Stack;
use crate::boot::BootCell;
use crate::builtin::RouteTable;
use crate::call::Call;
use crate::outcome::Outcome;

/// A set of hooks. [`#[hooks]`](macro@crate::hooks) implements this; do not implement it by hand.
pub trait HookSet: Sized + 'static {
    /// What [`Stack::hooks`] returns: a `Copy` value with a method for each hook.
    type View<'stack>: Copy;

    /// `dyn Trait`, for the trait that declared the hooks.
    #[doc(hidden)]
    type Hooks: ?Sized + Sync + HookTrait<Set = Self> + 'static;
    /// A trait object through which any module's async hooks can be started.
    #[doc(hidden)]
    type Awaited: ?Sized + Sync + 'static;
    /// A struct with a method for each hook, which describes a module's implementation of it.
    #[doc(hidden)]
    type Calls;

    #[doc(hidden)]
    const NAME: &'static str;
    #[doc(hidden)]
    const ALLOW_BEFORE_BOOT: bool;
    #[doc(hidden)]
    const HOOKS: &'static [HookInfo<Self>];
    #[doc(hidden)]
    const CALLS: Self::Calls;

    #[doc(hidden)]
    fn __view(stack: &Stack<Self>) -> Self::View<'_>;
    #[doc(hidden)]
    fn __boot_cell() -> &'static BootCell<Self>;
    #[doc(hidden)]
    fn __routes() -> RouteTable<Self>;
}

/// Leads from `dyn Trait`, which `#[module]` can name, to the hook set, which it cannot.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a hook trait",
    note = "put `#[hooks(Name)]` on the trait's declaration"
)]
pub trait HookTrait {
    /// The set that the trait declares.
    type Set: HookSet;
}

/// What is known of a hook at run time. Tied to its set, since booting a set patches every hook
/// that it lists.
pub struct HookInfo<S> {
    pub(crate) name: &'static str,
    kind: HookKind,
    pub(crate) awaited: bool,
    pub(crate) identity: TypeId,
    set: PhantomData<fn(S) -> S>,
}

impl<S> HookInfo<S> {
    /// Describes the hook that `C` calls.
    pub const fn of<C: Call<Set = S> + 'static>(name: &'static str) -> Self {
        Self {
            name,
            kind: C::Output::KIND,
            awaited: C::AWAITED,
            identity: TypeId::of::<C>(),
            set: PhantomData,
        }
    }
}

/// How a hook combines its modules' results. It follows from the hook's return type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum HookKind {
    /// Returns `Result<(), E>`. The first `Err` stops the chain.
    Decide,
    /// Returns `Option<T>`. The first `Some` stops the chain.
    Query,
    /// Returns nothing. Every module runs.
    Notify,
}

/// Names one hook of the set `S`, as `Security::FILE_OPEN` names `file_open`.
pub struct HookId<S> {
    /// Less than the number of hooks, which unsafe code relies on.
    index: usize,
    /// Invariant, since a subtype may be another set.
    set: PhantomData<fn(S) -> S>,
}

/// The hook at `index` in its set.
pub const fn hook_id<S: HookSet>(index: usize) -> HookId<S> {
    assert!(index < S::HOOKS.len(), "the set has no such hook");
    HookId {
        index,
        set: PhantomData,
    }
}

impl<S: HookSet> HookId<S> {
    /// Every hook in the set, in the order declared.
    pub fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..S::HOOKS.len()).map(hook_id)
    }

    /// The hook called `name`, if the set has one.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|hook| hook.name() == name)
    }

    /// The hook's name as declared, without any `r#`.
    pub const fn name(self) -> &'static str {
        S::HOOKS[self.index].name
    }

    /// How the hook combines its modules' results.
    pub const fn kind(self) -> HookKind {
        S::HOOKS[self.index].kind
    }

    /// The hook's place in [`all`](Self::all), for indexing a table. It changes when the set gains
    /// a hook, so store the name instead.
    pub const fn index(self) -> usize {
        self.index
    }
}

impl<S> Clone for HookId<S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for HookId<S> {}

impl<S> PartialEq for HookId<S> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<S> Eq for HookId<S> {}

impl<S> Hash for HookId<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl<S: HookSet> fmt::Debug for HookId<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", S::NAME, self.name())
    }
}

impl<S: HookSet> fmt::Display for HookId<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
