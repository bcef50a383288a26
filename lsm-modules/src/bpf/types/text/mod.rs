//! Keys and values as an operator types them. `syntax` parses an assignment, and `encode` turns each
//! part into the bytes of the type that the object declares for it.

mod encode;
mod syntax;

pub use self::encode::Encoder;
pub use self::syntax::Assignment;
