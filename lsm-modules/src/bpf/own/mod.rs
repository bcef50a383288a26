//! The engine on a host's own hooks. From what `Inspect` says of their arguments, an [`Interface`]
//! makes the C header and the schema. [`Programs`] is the module: it copies a call's arguments into
//! a block, and runs what is attached.

mod block;
mod declarations;
mod extent;
mod interface;
mod layout;
mod module;
mod names;
mod views;
mod writer;

pub use self::interface::Interface;
pub use self::module::Programs;
