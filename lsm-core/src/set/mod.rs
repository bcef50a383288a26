//! What the macros' output implements: a set's hooks, the calls to them, and its modules.
//!
//! The macros write no logic. They describe the user's trait and impls in these terms, and generic
//! code does the rest. Any crate can implement these traits by hand, so the unsafe code above them
//! trusts none of their answers.

pub(crate) mod call;
pub(crate) mod hook;
pub(crate) mod module;
pub(crate) mod outcome;
pub(crate) mod shim;
pub(crate) mod supertrait;
pub(crate) mod turn;
