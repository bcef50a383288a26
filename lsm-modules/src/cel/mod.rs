//! Rules that operators write as text, on the hooks of any `inspect` set.
//!
//! A rule names a hook and gives a condition in the Common Expression Language. An [`Interface`]
//! checks a file of them against the hooks' parameters, and gives [`Rules`]. A [`Policy`] keeps
//! those in force through the `cel` module, and replaces them while the host runs.
//!
//! ```
//! use lsm_core::{Stack, hooks};
//! use lsm_modules::Errno;
//! use lsm_modules::cel::{Interface, Policy};
//!
//! #[hooks(Security, inspect)]
//! trait Hooks {
//!     fn set(&self, key: &str, size: usize) -> Result<(), Errno>;
//! }
//!
//! let file = r#"
//!     [[rule]]
//!     name = "small-values"
//!     hook = "set"
//!     deny = 'size > 64 && !key.startsWith("big/")'
//! "#;
//! let rules = Interface::of::<Security>().parse("rules.toml", file)?;
//! let policy = Policy::new(rules, None)?;
//! let stack = Stack::<Security>::builder().module_with(policy.module(|errno| errno)).build()?;
//!
//! assert_eq!(stack.hooks().set("big/a", 65), Ok(()));
//! assert_eq!(stack.hooks().set("a", 65), Err(Errno::EACCES));
//! assert_eq!(policy.rules()[0].matches(), 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod audit;
mod description;
mod error;
mod file;
mod hooks;
mod interface;
mod lang;
mod live;
mod module;
mod policy;
mod rule;
mod rules;

pub use error::{Error, Place};
pub use file::Action;
pub use interface::Interface;
pub use lang::Fault;
pub use module::Module;
pub use policy::Policy;
#[doc(hidden)]
pub use rule::Finding;
pub use rule::Rule;
pub use rules::Rules;
