//! From a list of names to a stack in force.
//!
//! The [`builder`] collects modules, [`list`] reads the operator's text, and [`order`] decides which
//! modules run. The stack is then handed to the host as a value, or put in force: for the whole
//! process by [`boot`], or for one thread by a `scope`.

pub(crate) mod boot;
pub(crate) mod builder;
mod candidate;
pub(crate) mod init;
mod list;
mod order;
pub(crate) mod registry;
pub(crate) mod rights;
#[cfg(feature = "std")]
pub(crate) mod scope;
