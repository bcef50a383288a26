//! Loading, checking, compiling and running programs, for any hooks that a [`schema`] describes.
//!
//! Nothing here names a host's types, and no file imports one that imports it back.

pub mod address;
mod analysis;
mod answer;
pub mod attach;
pub mod btf;
pub mod called;
mod check;
pub mod ctype;
mod environment;
pub mod error;
mod executable;
pub mod header;
mod isa;
#[cfg_attr(
    not(all(feature = "bpf-jit", target_pointer_width = "64")),
    path = "no_jit.rs"
)]
mod jit;
pub mod limits;
pub mod load;
pub mod map;
pub mod maps;
pub mod object;
mod pins;
pub mod program;
pub mod report;
pub mod schema;
pub mod size;
mod text;
mod vm;

pub use self::executable::Engine;
