//! What programs see of the standard hooks: their arguments and types, dressed as Linux's.

mod argument;
mod encoding;
mod fields;
mod helpers;
mod hooks;
mod id;
mod layout;
mod module;
mod signature;
mod slot;
mod source;
mod structs;
mod subject;
#[cfg(test)]
mod tests;
mod view;
mod views;

pub use self::hooks::Bpf;
pub use self::module::{header, schema};
