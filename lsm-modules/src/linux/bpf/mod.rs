//! The `bpf` module on the standard hooks. It describes their arguments to the engine in the shapes
//! that Linux gives them, so that a program written for the kernel reads the same fields here.

mod argument;
mod conventions;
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
mod standard;
mod structs;
mod subject;
#[cfg(test)]
mod tests;
mod view;
mod views;

pub use self::hooks::Bpf;
pub use self::module::header;
pub(crate) use self::standard::modules_of;
