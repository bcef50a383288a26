//! From a list of names to a stack in force.
//!
//! The [`builder`] collects modules in a [`part`] for each hook set, [`list`] reads the operator's text,
//! [`order`] decides which modules run, and [`plan`] which sets each serves. The stacks are then handed to
//! the host as a value, or put in force: for the whole process by [`boot`], or for one thread by a `scope`.

pub(crate) mod boot;
pub(crate) mod builder;
mod candidate;
pub(crate) mod init;
mod list;
mod order;
mod part;
mod plan;
pub(crate) mod registry;
mod rights;
#[cfg(feature = "std")]
pub(crate) mod scope;
