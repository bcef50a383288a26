//! What observers, records and rules see of the objects. A field is seen only if it is listed here,
//! which leaves out modules' state, and a program's arguments, which often hold secrets. What the
//! host does not know is `None`, which a rule or a program cannot read.

use lsm_core::Inspect;
use lsm_core::inspect::{Field, Kept, Type, Visitor};

use crate::{
    Access, Binprm, Comm, Cred, Dentry, File, Inode, OpenFlags, Socket, Stat, Task, XattrName,
};

/// A field that is always known, or one that may not be.
trait Shown<'a> {
    const SHAPE: Type;

    fn show(self, visitor: &mut impl Visitor<'a>);
}

impl<'a, T: Inspect> Shown<'a> for &'a T {
    const SHAPE: Type = T::TYPE;

    fn show(self, visitor: &mut impl Visitor<'a>) {
        self.inspect(visitor);
    }
}

impl<'a, T: Inspect> Shown<'a> for Option<&'a T> {
    const SHAPE: Type = Option::<T>::TYPE;

    fn show(self, visitor: &mut impl Visitor<'a>) {
        visitor.option(self);
    }
}

/// The shape of the field that the function picks.
const fn shape<'a, Object, S: Shown<'a>>(_: fn(&'a Object, &'a Kept) -> S) -> Type {
    S::SHAPE
}

fn given<T: PartialEq>(value: &T, unknown: T) -> Option<&T> {
    (*value != unknown).then_some(value)
}

/// Each field is the object's own, or else what follows its `=`.
macro_rules! described {
    (
        |$it:ident, $kept:ident|
        $($object:ident $(<$lifetime:lifetime>)? { $($field:ident $(= $value:expr)?,)* })*
    ) => {$(
        #[allow(unused_variables, reason = "few fields need `kept`")]
        impl Inspect for $object $(<$lifetime>)? {
            const TYPE: Type = Type::Struct {
                name: stringify!($object),
                fields: &[$(Field::new(
                    stringify!($field),
                    shape(|$it: &Self, $kept| described!($it.$field $(= $value)?)),
                )),*],
            };

            fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
                let ($it, $kept) = (self, visitor.kept());
                $(Shown::show(described!($it.$field $(= $value)?), visitor);)*
            }
        }
    )*};
    ($it:ident.$field:ident) => { &$it.$field };
    ($it:ident.$field:ident = $value:expr) => { $value };
}

described! {
    |it, kept|
    Task {
        pid,
        fsuid = &it.cred.fsuid,
        fsgid = &it.cred.fsgid,
        comm = given(&it.comm, Comm::default()).filter(|_| it.described),
        cred = it.described.then_some(&it.cred),
    }
    Cred {
        uid, gid, euid, egid, suid, sgid, fsuid, fsgid,
        cap_effective, cap_permitted, cap_inheritable, cap_bounding, cap_ambient,
    }
    Dentry<'_> { path, inode, }
    Binprm { file, cred = it.is_cred_known.then_some(&it.cred), }
    Socket { family, kind, protocol, }
    Inode {
        id, mode, uid, gid,
        // Copies, since an update could make either unknown between the test and the reading.
        nlink = given(kept.keep(it.stat().nlink), Stat::UNKNOWN_NLINK),
        size = given(kept.keep(it.stat().size), Stat::UNKNOWN_SIZE),
        rdev = given(&it.rdev, Stat::UNKNOWN_RDEV),
        fs_magic = given(&it.fs_magic, 0),
    }
    File {
        path, inode,
        access = kept.keep(granted(it.flags)),
        flags = (!it.flags.contains(OpenFlags::INCOMPLETE)).then_some(&it.flags),
    }
}

/// What an open can do, and no other bit, since rules compare it whole.
fn granted(flags: OpenFlags) -> Access {
    match flags.access() {
        appends if appends.contains(Access::WRITE | Access::APPEND) => appends,
        other => other & (Access::READ | Access::WRITE | Access::EXEC),
    }
}

impl Inspect for XattrName<'_> {
    const TYPE: Type = Type::Bytes;

    fn inspect<'a>(&'a self, visitor: &mut impl Visitor<'a>) {
        visitor.bytes(self.as_bytes());
    }
}
