//! What programs see of the standard hooks: their arguments and types, dressed as Linux's.

mod arg;
mod helpers;
mod hooks;
mod module;
mod signature;
mod source;
mod structs;
mod view;
mod views;

pub use self::module::{Bpf, Config, header, schema};
