//! Hook sets and the hooks in them.

use core::any::TypeId;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;

use super::outcome::HookKind;

/// What `#[hooks]` says of a set. `HookSet` adds what ties it to a stack.
pub trait Declared: Sized + 'static {
    /// `dyn Trait`, for the trait that declared the hooks.
    type Hooks: ?Sized + Sync + HookTrait<Set = Self> + 'static;
    /// A trait object through which any module's async hooks can be started.
    type Awaited: ?Sized + Sync + 'static;
    /// A struct with a method for each hook, which describes a module's implementation of it.
    type Calls;

    /// The set's name.
    const NAME: &'static str;
    /// Whether a call with no stack in force is allowed.
    const ALLOW_BEFORE_BOOT: bool;
    /// Every hook, in the order declared.
    const HOOKS: &'static [HookInfo<Self>];
    /// The value of [`Self::Calls`].
    const CALLS: Self::Calls;
}

/// Names a set at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SetId {
    pub(crate) id: TypeId,
    /// Its [`Declared::Hooks`].
    pub(crate) hooks: TypeId,
    pub(crate) name: &'static str,
}

impl SetId {
    pub(crate) fn of<S: Declared>() -> Self {
        Self {
            id: TypeId::of::<S>(),
            hooks: TypeId::of::<S::Hooks>(),
            name: S::NAME,
        }
    }
}

/// Leads from `dyn Trait`, which `#[module]` can name, to the hook set, which it cannot.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a hook trait",
    note = "put `#[hooks(Name)]` on the trait's declaration"
)]
pub trait HookTrait {
    /// The set that the trait declares.
    type Set: Declared;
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
    pub(super) const fn new(
        name: &'static str,
        kind: HookKind,
        awaited: bool,
        identity: TypeId,
    ) -> Self {
        Self {
            name,
            kind,
            awaited,
            identity,
            set: PhantomData,
        }
    }
}

/// Names one hook of the set `S`, as `Security::FILE_OPEN` names `file_open`.
pub struct HookId<S> {
    /// Less than the number of hooks, which unsafe code relies on.
    index: usize,
    /// Invariant, since a subtype may be another set.
    set: PhantomData<fn(S) -> S>,
}

/// The hook at `index` in its set.
pub const fn hook_id<S: Declared>(index: usize) -> HookId<S> {
    assert!(index < S::HOOKS.len(), "the set has no such hook");
    HookId {
        index,
        set: PhantomData,
    }
}

impl<S: Declared> HookId<S> {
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

impl<S: Declared> fmt::Debug for HookId<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}::{}", S::NAME, self.name())
    }
}

impl<S: Declared> fmt::Display for HookId<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
