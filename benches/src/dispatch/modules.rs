//! The module bodies that every dispatcher runs.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The most modules that any hook has.
pub const MAX_MODULES: u32 = 8;

pub struct Task {
    pub uid: u32,
}

pub struct File {
    /// The bits of an access mask that nobody may ask for.
    pub forbidden: u32,
    /// The hook that protects this file.
    pub class: u32,
}

/// A refusal that names its source, so that a dispatcher can be checked from outside.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Denied(NonZeroU32);

impl Denied {
    pub const fn by(module: u32, hook: u32) -> Self {
        Self(NonZeroU32::MIN.saturating_add(hook * MAX_MODULES + module))
    }
}

pub type Verdict = Result<(), Denied>;

/// A module's state: module `n` refuses user `n`.
pub struct Rule {
    refused_uid: u32,
    last_seen: AtomicU32,
}

impl Rule {
    pub fn new(module: u32) -> Self {
        Self {
            refused_uid: module,
            last_seen: AtomicU32::new(0),
        }
    }

    /// The one body. An allowed call reads every argument, and takes no branch. The constants keep
    /// the copies from being merged, and the store keeps a call from being hoisted or dropped.
    ///
    /// A `LARGE` body first hashes the request, as a look-up in a `HashMap` would.
    #[inline(always)]
    pub fn check<const MODULE: u32, const HOOK: u32, const LARGE: bool>(
        &self,
        task: &Task,
        file: &File,
        mask: u32,
    ) -> Verdict {
        let seen = match LARGE {
            true => {
                let request = [task.uid, file.class, mask, self.refused_uid].map(u64::from);
                BuildHasherDefault::<DefaultHasher>::new().hash_one(request) as u32
            }
            false => task.uid,
        };
        self.last_seen.store(seen, Relaxed);
        let refusal = const { Err(Denied::by(MODULE, HOOK)) };
        if mask & file.forbidden != 0 {
            rarely();
            return refusal;
        }
        if task.uid == self.refused_uid {
            rarely();
            if file.class == HOOK {
                return refusal;
            }
        }
        Ok(())
    }
}

/// Keeps a refusal off the straight path. A longer, branch-free body would hide the dispatcher.
#[cold]
#[inline(always)]
fn rarely() {}

/// A module as a type, for the dispatchers that go through a trait.
pub struct Module<const MODULE: u32>(pub Rule);

impl<const MODULE: u32> Module<MODULE> {
    pub fn new() -> Self {
        Self(Rule::new(MODULE))
    }
}

pub type M0 = Module<0>;
pub type M1 = Module<1>;
pub type M2 = Module<2>;
pub type M3 = Module<3>;
pub type M4 = Module<4>;
pub type M5 = Module<5>;
pub type M6 = Module<6>;
pub type M7 = Module<7>;

/// A module that implements none of the hooks.
pub struct Bystander;

impl Bystander {
    pub fn new() -> Self {
        Self
    }
}

/// Runs `$body` with the constant `$module` set to each number below the constant `$count`.
macro_rules! for_each_module {
    ($module:ident < $count:expr, $body:block) => {
        for_each_module!($module < $count, $body, 0 1 2 3 4 5 6 7)
    };
    ($module:ident < $count:expr, $body:block, $($number:literal)*) => {
        $({
            const $module: u32 = $number;
            if const { $count.saturating_sub($module) != 0 } $body
        })*
    };
}
pub(crate) use for_each_module;
