//! BPF programs, written as for Linux and attached at run time to the standard hooks or, through
//! an [`Interface`], to a host's own.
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

// Each module imports only from those in its own group and the groups above it.
pub(crate) mod address;
pub(crate) mod error;
mod limits;
pub(crate) mod size;

mod isa;
mod maps;
pub(crate) mod types;

// Some kinds of field are used only by the standard hooks.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, unused_imports))]
pub(crate) mod schema;

mod check;

mod run;

pub(crate) mod loaded;

pub(crate) mod load;

mod own;

mod config;

pub use self::config::Config;
pub use self::error::{Error, Fault};
pub use self::load::Loader;
pub use self::load::report::{Listing, Report};
pub use self::loaded::attach::Link;
pub use self::loaded::map::Map;
pub use self::loaded::object::{Object, Standard};
pub use self::loaded::program::{Bytecode, Denial, Program};
pub use self::maps::MapKind;
pub use self::own::{Interface, Programs};
pub use self::run::executable::Engine;
#[cfg(target_os = "linux")]
pub use crate::linux::bpf::{Bpf, header};

/// What [`Config`] is for, unless it says: the standard hooks, where they exist.
#[cfg(target_os = "linux")]
type DefaultHooks = crate::Security;
#[cfg(not(target_os = "linux"))]
type DefaultHooks = ();

/// The programs that are attached to `stack`, each with the name of the module that runs it. Those of
/// one hook are in the order in which they run. [`Program::denials`] and [`Program::faults`] have
/// their counts.
pub fn attached<S: lsm_core::HookSet>(stack: &lsm_core::Stack<S>) -> Vec<(&str, Program)> {
    let modules = stack.handles::<loaded::attach::Attachments>();
    #[cfg(target_os = "linux")]
    let modules = modules.chain(crate::linux::bpf::modules_of(stack));
    let programs =
        modules.flat_map(|(name, module)| std::iter::repeat(name).zip(module.programs()));
    programs.collect()
}
