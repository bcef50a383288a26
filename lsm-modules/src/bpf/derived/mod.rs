//! What programs see of a host's own hooks: the arguments, as `Inspect` describes them.

mod block;
mod declarations;
mod interface;
mod layout;
mod module;
mod names;
mod views;

pub use self::interface::Interface;
pub use self::module::Programs;
