//! What observers and records see of the objects. A field is seen only if it is listed here, which
//! leaves out modules' state, and a program's arguments, which often hold secrets.

use lsm_core::Inspect;
use lsm_core::inspect::{Field, Type, Visitor};

use crate::{Binprm, Cred, Dentry, File, Inode, Socket, Task, XattrName};

/// The shape of the field that the function picks.
const fn shape<Object, T: Inspect>(_: fn(&Object) -> &T) -> Type {
    T::TYPE
}

macro_rules! described {
    ($($object:ident $(<$lifetime:lifetime>)? { $($field:ident),* })*) => {$(
        impl Inspect for $object $(<$lifetime>)? {
            const TYPE: Type = Type::Struct {
                name: stringify!($object),
                fields: &[$(Field::new(stringify!($field), shape(|it: &Self| &it.$field))),*],
            };

            fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
                $(Inspect::inspect(&self.$field, visitor);)*
            }
        }
    )*};
}

described! {
    Task { pid, comm, cred }
    Cred {
        uid, gid, euid, egid, suid, sgid, fsuid, fsgid,
        cap_effective, cap_permitted, cap_inheritable, cap_bounding, cap_ambient
    }
    Inode { id, mode, uid, gid, nlink, size, rdev, fs_magic }
    Dentry<'_> { path, inode }
    File { path, inode, flags }
    Binprm { file, cred }
    Socket { family, kind, protocol }
}

impl Inspect for XattrName<'_> {
    const TYPE: Type = Type::Bytes;

    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        visitor.bytes(self.as_bytes());
    }
}
