//! All that the engine knows of a host: its hooks, and the memory that their programs can read.

mod arguments;
mod bytes;
mod conventions;
mod field;
mod hook;
mod views;

pub use self::arguments::Arguments;
pub use self::bytes::{Bytes, Nul};
pub use self::conventions::{Conventions, Partial};
pub use self::field::{Args, Fetched, Field, Getter, Known, Stored, Within};
pub use self::hook::{Hook, Schema};
pub use self::views::{CONTEXT, UNKNOWN, address, view_at};
pub use self::views::{Caller, Contents, HostHelper, NoViews, Owner, Views};
pub use super::size::Size;
