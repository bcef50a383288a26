//! The module bodies that every dispatcher runs.

use benches::list::Spare;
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
    last_uid: AtomicU32,
}

impl Rule {
    pub fn new(module: u32) -> Self {
        Self {
            refused_uid: module,
            last_uid: AtomicU32::new(0),
        }
    }

    /// The one body. An allowed call reads every argument, and takes no branch. The constants keep
    /// the copies from being merged, and the store keeps a call from being hoisted or dropped.
    #[inline(always)]
    pub fn check<const MODULE: u32, const HOOK: u32>(
        &self,
        task: &Task,
        file: &File,
        mask: u32,
    ) -> Verdict {
        self.last_uid.store(task.uid, Relaxed);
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

/// A module's hook as a function: the lists point to it, and the direct calls name it.
#[inline(never)]
pub extern "C" fn function<const MODULE: u32, const HOOK: u32>(
    _: Spare,
    rule: &Rule,
    task: &Task,
    file: &File,
    mask: u32,
) -> Verdict {
    rule.check::<MODULE, HOOK>(task, file, mask)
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
