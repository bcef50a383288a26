//! Puts the core, the hooks and the modules in a shared library, away from the sites.

pub use modules;
