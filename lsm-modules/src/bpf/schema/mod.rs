//! All that the engine knows of a host. A [`Schema`] lists its hooks, and each hook's [`Views`] show
//! its arguments as memory that programs can read. `bpf/own` makes one from a host's own hooks, and
//! `linux/bpf` makes the standard hooks'.

mod arguments;
mod bytes;
mod collection;
mod contents;
mod conventions;
mod field;
mod hook;
mod slot;
mod views;

pub use self::arguments::Arguments;
pub use self::bytes::{Bytes, Nul};
pub use self::collection::{Collection, Handle, ItemViews, Items, OwnedRows, Rows, Shape};
pub use self::contents::Contents;
pub use self::conventions::{Conventions, Partial};
pub use self::field::{Args, Fetched, Field, Known, Stored, Within};
pub use self::hook::{Hook, Schema};
pub use self::slot::{Filling, Slot};
pub use self::views::{CONTEXT, NO_TEXT, UNKNOWN, address, view_at};
pub use self::views::{Caller, HostHelper, NoViews, Owner, Views};
pub use crate::bpf::size::Size;
