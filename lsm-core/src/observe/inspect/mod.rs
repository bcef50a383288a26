//! A value, described by its parts.
//!
//! A log or a BPF program must read a hook's arguments without knowing their Rust types. So each type
//! lists its fields in terms of a few plain kinds, such as integers and text, and leaves out those that
//! are secret. The crate's `inspect` module is the public face of this.

mod impls;
pub(crate) mod leaves;
mod traits;
mod types;
mod value;

pub use self::traits::{Inspect, Visitor};
pub use self::types::{Field, Type, Variant};
pub use self::value::{Fields, Value, with_value};
