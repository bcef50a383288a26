//! The plain values that hooks and their objects are made of.

mod arch;
mod caps;
mod cred;
mod flags;
mod net;
mod stat;

pub use arch::Arch;
pub use caps::{Cap, CapSet, FileCaps};
pub use cred::{Comm, Cred};
pub use flags::{Access, MapFlags, OpenFlags, Prot};
pub use net::{Family, SockAddr, SockType};
pub use stat::{Dev, FileId, Iattr, Mode, SetTime, Stat};
