//! The BPF Type Format, in which an object describes its types and maps, and a host its hooks. This
//! reads an object's with every offset checked, and writes a host's.

mod definition;
mod read;
mod write;

pub use self::definition::{Definition, Part};
pub use self::read::{Btf, MAGIC, MOST_TYPE_BYTES, Member, Type, VERSION, parts};
pub use self::write::encode;
