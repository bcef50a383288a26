//! BPF programs, written as for Linux and attached to the standard hooks at run time.
//!
//! The module costs nothing until a program is attached. Programs need not be trusted: every access
//! is checked, fuel bounds every run, and a [`Fault`] denies.
//!
//! ```no_run
//! use lsm_core::Stack;
//! use lsm_modules::{Security, bpf};
//!
//! let stack = Stack::<Security>::builder()
//!     .module_with(|cx| bpf::Config::new().init(cx))
//!     .build()?;
//! let object = bpf::Object::open("policy.bpf.o")?;
//! let link = object.attach(&stack)?;
//! // The programs run until here.
//! drop(link);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod config;
mod derived;
// Each host uses a different part of the description.
#[allow(dead_code, unused_imports)]
pub(crate) mod engine;

pub use self::config::Config;
pub use self::derived::{Interface, Programs};
pub use self::engine::Engine;
pub use self::engine::attach::Link;
pub use self::engine::error::{Error, Fault};
pub use self::engine::load::Loader;
pub use self::engine::map::Map;
pub use self::engine::maps::MapKind;
pub use self::engine::object::Object;
pub use self::engine::program::{Bytecode, Denial, Program};
pub use self::engine::report::{Listing, Report};
pub use crate::linux::bpf::{Bpf, header};
