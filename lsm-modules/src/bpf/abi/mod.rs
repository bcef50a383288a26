//! What programs see of the host: its hooks and its types, dressed as Linux's.

mod arg;
pub mod btf;
mod ctype;
mod header;
mod hooks;
mod source;
mod structs;
mod view;

pub use self::arg::Arg;
pub use self::header::header;
pub use self::hooks::{HOOKS, Signature};
#[cfg(feature = "bpf-jit")]
pub use self::source::Stored;
pub use self::view::{CONTEXT, CURRENT_TASK, Field, PID_TGID, UID_GID, View, field};

/// The types from which all the others can be reached.
fn root_types() -> impl Iterator<Item = ctype::Type> {
    let parameters = HOOKS.iter().flat_map(|hook| hook.parameters);
    let named = structs::TYPEDEFS.iter().chain(&structs::CAST_TARGETS);
    named.copied().chain(parameters.map(|member| member.ty))
}
