//! A value, described by its parts. The crate's `inspect` module is the public face of this.

mod impls;
pub(crate) mod leaves;
mod traits;
mod types;
mod value;

pub use self::traits::{Inspect, Visitor};
pub use self::types::{Field, Type, Variant};
pub use self::value::{Fields, Value, with_value};
