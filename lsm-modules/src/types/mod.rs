//! The plain values that hooks and their objects are made of.

mod arch;
mod caps;
mod cred;
mod errno;
mod flags;
mod label;
mod net;
mod stat;

pub use arch::Arch;
pub use caps::{Cap, CapSet, FileCaps};
pub use cred::{Comm, Cred, Gid, Pid, Signal, Uid};
pub use errno::Errno;
pub use flags::{Access, MapFlags, OpenFlags, Prot};
pub use label::{LabelOrder, LabelPart};
pub use net::{Family, Protocol, SockAddr, SockType};
pub use stat::{Dev, FileId, FileType, Iattr, Mode, SetTime, Stat};
