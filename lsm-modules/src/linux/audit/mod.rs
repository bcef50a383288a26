//! Linux's audit: rules in auditctl's syntax, a filter on [`syscall_exit`], and records that
//! `ausearch` and `aureport` read.
//!
//! ```
//! use lsm_core::Stack;
//! use lsm_modules::Security;
//! use lsm_modules::audit::{Audit, Config, RuleSet};
//! use lsm_modules::record::Log;
//!
//! let log = Log::to_writer(std::io::stderr())?;
//! let config = Config::new(log.clone()).rules(RuleSet::parse("-w /etc/passwd -p wa -k identity")?);
//! let stack = Stack::<Security>::builder()
//!     .module_with(|cx| config.init(cx))
//!     .build()?;
//!
//! let audit = stack.module::<Audit>().expect("audit always runs");
//! audit.apply(None, "-a always,exit -F arch=b64 -S execve -F euid=0 -k root")?;
//! assert_eq!(audit.rules().rules().count(), 2);
//! log.flush()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`syscall_exit`]: crate::Hooks::syscall_exit

mod calls;
mod changes;
mod config;
mod daemon;
mod error;
mod event;
mod filter;
mod module;
mod names;
mod replay;
mod rules;
mod shared;
#[cfg(test)]
mod tests;

pub use config::Config;
pub use error::{Error, Problem};
pub use module::Audit;
pub use replay::{Replay, Replayed};
pub use rules::{Rule, RuleSet};
