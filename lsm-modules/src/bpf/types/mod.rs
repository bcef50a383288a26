//! C types, in each form that they take. A host declares its own in [`ctype`], and they are written
//! out as a [`header`] for the compiler and as [`btf`] for the loader. An object brings its own BTF,
//! and [`pins`] that record the header it was built with. [`text`] reads a value of any type from
//! what an operator types.

pub mod btf;
// Some types are used only by the standard hooks.
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub mod ctype;
pub mod header;
pub mod pins;
pub mod text;
