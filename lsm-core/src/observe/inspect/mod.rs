//! A value, described by its parts.
//!
//! A log or a BPF program must read a hook's arguments without knowing their Rust types. So each type
//! lists its fields in terms of a few plain kinds, such as integers and text, and leaves out those that
//! are secret. A collection is one part, a handle, and is walked only when somebody reads it. The
//! crate's `inspect` module is the public face of this.

mod collection;
mod display;
mod handle;
#[cfg(feature = "http")]
mod http;
mod impls;
mod kept;
mod key;
pub(crate) mod part;
mod sources;
mod traits;
mod types;
mod value;
pub(crate) mod with;

pub use self::collection::{List, Map};
pub(crate) use self::display::{HIDDEN, MAX_TEXT_BYTES};
#[cfg(feature = "http")]
pub use self::http::{WithQuery, with_query};
pub use self::kept::Kept;
pub use self::key::{Key, Unreadable};
pub use self::part::{Part, with_parts};
pub use self::traits::{Inspect, Visitor};
pub use self::types::{Case, Field, Type, Variant};
pub use self::value::{Elements, Entries, Fields, Float, Value, with_value};
