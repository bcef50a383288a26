//! The standard hook set, its types and the capability module.

#[cfg(feature = "capability")]
mod capability;
mod collections;
mod denials;
mod objects;
mod observed;
mod types;
