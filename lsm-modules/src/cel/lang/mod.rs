//! The language of rules: a typed subset of the Common Expression Language.
//!
//! A condition is parsed (`syntax`), then checked against the hook's parameters (`check`), which
//! turns each name into a place in the row of parts that `Inspect` gives, folds constants and
//! builds a tree to run (`tree`). The commonest tests skip the tree's general values (`shortcuts`).
//! `docs/cel-language.md` is the reference.

mod check;
mod collection;
mod fault;
mod functions;
mod host;
mod json;
mod mistake;
mod operators;
mod pattern;
mod relation;
mod shortcuts;
mod syntax;
#[cfg(test)]
mod tests;
mod time;
mod tree;
mod types;
mod value;

use lsm_core::inspect::{Field, Kept, Part};

pub use self::fault::Fault;
use self::fault::Work;
pub(crate) use self::json::parts_from_json;
pub(crate) use self::mistake::{Mistake, did_you_mean};
use self::tree::{Scope, Test};

/// An expression that is true or false of a hook's arguments.
pub(crate) struct Condition {
    test: Test,
    /// What running it once costs, apart from loops and long values.
    steps: usize,
    bytes: usize,
}

impl Condition {
    pub(crate) fn compile(text: &str, parameters: &'static [Field]) -> Result<Self, Mistake> {
        let parsed = syntax::parse(text)?;
        let mut checker = check::Checker::new(parameters);
        let test = (checker.test(&parsed.tree)).map_err(|flaw| parsed.locate(flaw))?;
        Ok(Self {
            test,
            steps: checker.steps,
            bytes: checker.pattern_bytes,
        })
    }

    #[inline]
    pub(crate) fn holds(&self, call: &mut Call<'_>) -> Result<bool, Fault> {
        call.work.spend(self.steps)?;
        self.test.run(&call.scope, &mut call.work)
    }

    /// Whether it begins by comparing integers, so that [`is_plainly_false`](Self::is_plainly_false)
    /// is worth asking.
    #[inline(always)]
    pub(crate) fn has_premise(&self) -> bool {
        self.test.premise.is_some()
    }

    /// Whether that comparison alone makes it false. This is inlined and makes no call.
    #[inline(always)]
    pub(crate) fn is_plainly_false(&self, parts: &[Part<'_>]) -> bool {
        match &self.test.premise {
            Some(premise) => premise.fails(parts),
            None => false,
        }
    }

    /// The memory of its patterns, which alone can be much larger than the text.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }
}

/// The arguments of one call, and the work that its conditions may still do between them.
pub(crate) struct Call<'a> {
    scope: Scope<'a>,
    work: Work,
}

impl<'a> Call<'a> {
    #[inline]
    pub(crate) fn new(parts: &'a [Part<'a>], kept: &'a Kept) -> Self {
        Self {
            scope: Scope::new(parts, kept),
            work: Work::new(),
        }
    }
}
