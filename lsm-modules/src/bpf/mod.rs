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

mod abi;
mod address;
mod error;
#[cfg_attr(
    not(all(feature = "bpf-jit", target_pointer_width = "64")),
    path = "no_jit.rs"
)]
mod jit;
mod limits;
mod load;
mod maps;
mod module;
mod object;
mod vm;

pub use self::abi::header;
pub use self::error::{Error, Fault};
pub use self::load::{Engine, Loader};
pub use self::maps::{Map, MapKind};
pub use self::module::{Bpf, Config, Link};
pub use self::object::{Bytecode, Object, Program};
