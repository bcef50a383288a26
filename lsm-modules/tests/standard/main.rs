//! The standard hook set, its types and the capability module.

mod types;
