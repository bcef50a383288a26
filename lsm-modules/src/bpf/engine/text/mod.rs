//! Keys and values as an operator types them.

mod encode;
mod syntax;

pub use self::encode::Encoder;
pub use self::syntax::Assignment;
