//! Each hook as Linux declares it, and the block that holds one call's arguments.

#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::offset_of;

use lsm_core::HookId;

use self::Returns::{Nothing, Verdict, VerdictOr};
use super::argument::{Above, Attributes, CallFlags, Child, Execing, Mapped, Named, NewSocket};
use super::argument::{Early, NewName, Newborn};
use super::argument::{Granted, Null, Open, Opening, Received, Sent, Shared, Through, Unknown};
use super::id::MOST_ARGS;
use super::slot::Slot;
use super::source::{Kind, Member, Type, int, link, pointer};
use super::structs::{files, scalars, sockets, tasks};
use super::subject::{Exec, Subject};
use crate::{Errno, Inode, Security, SockAddr, Socket, Task};

pub struct Signature {
    pub name: &'static str,
    /// The one or two standard hooks that run it.
    pub hosts: &'static [&'static str],
    pub result: Returns,
    pub parameters: &'static [Member],
    /// The current task's, then each parameter's.
    pub slots: &'static [Slot],
}

#[derive(Clone, Copy)]
pub enum Returns {
    /// Programs only observe.
    Nothing,
    Verdict,
    /// A verdict, in which this error is no denial.
    VerdictOr(Errno),
}

impl Signature {
    pub fn decides(&self) -> bool {
        !matches!(self.result, Returns::Nothing)
    }

    /// The number of the switch of its `nth` standard hook.
    pub fn switch(&self, nth: usize) -> Option<usize> {
        let name = *self.hosts.get(nth)?;
        hosts().position(|host| host.name() == name)
    }

    /// A program gets each parameter as a `u64`, then the previous result.
    pub fn context_size(&self) -> usize {
        8 * (self.parameters.len() + 1)
    }
}

/// The standard hooks that run programs, in the order of the module's switches.
pub fn hosts() -> impl Iterator<Item = HookId<Security>> {
    HookId::all().filter(|host| HOOKS.iter().any(|hook| hook.hosts.contains(&host.name())))
}

/// # Safety
///
/// The slots of the signature at `HOOK` in [`HOOKS`] must have been made for this type.
pub unsafe trait Block {
    const HOOK: usize;
}

const fn number(ty: Type) -> Member {
    int("", ty, |subject| match *subject {
        Subject::Int(value) => Some(value),
        _ => None,
    })
}

const fn flags(ty: Type) -> Member {
    number(ty).doubt("is known only if the host gives the call's flags")
}

/// A pointer that is never NULL in Linux. It can be tested and passed on, but not read through.
const fn opaque(ty: &'static Type) -> Member {
    link("", Type::Pointer(ty), Kind::Opaque).doubt("points to nothing that is known here")
}

/// The same for one that may be NULL in Linux, so that even a test of it has no answer.
const fn optional(ty: &'static Type) -> Member {
    int("", Type::Pointer(ty), |_| None).doubt("is not known here")
}

/// Gives a parameter its name, without the mark of a raw identifier.
const fn parameter(shape: &Member, name: &'static str) -> Member {
    let name = match name.as_bytes() {
        [b'r', b'#', ..] => name.split_at(2).1,
        _ => name,
    };
    Member { name, ..*shape }
}

const INT: Member = number(Type::INT);
const UINT: Member = number(Type::UINT);
const LONG: Member = number(Type::LONG);
const ULONG: Member = number(Type::ULONG);
const SIZE: Member = number(Type::SIZE);
const MODE: Member = number(scalars::UMODE);
const STRING: Member = link("", Type::STRING, Kind::Text);
const BYTES: Member = link("", Type::Pointer(&Type::Const(&Type::Void)), Kind::Text);
const IDMAP: Member = opaque(&Type::Opaque("mnt_idmap"));
const ACL: Member = optional(&Type::Opaque("posix_acl"));
static USER_NS: Type = Type::Record(&tasks::USER_NS);
static TASK: Member = link("", pointer!(tasks::TASK), Kind::Task);
static CRED: Member = link("", pointer!(const tasks::CRED), Kind::Cred);
static BINPRM: Member = link("", pointer!(tasks::BINPRM), Kind::Binprm);
static INODE: Member = link("", pointer!(files::INODE), Kind::Inode);
static DENTRY: Member = link("", pointer!(files::DENTRY), Kind::Dentry);
static PATH: Member = link("", pointer!(const files::PATH), Kind::Path);
static FILE: Member = link("", pointer!(files::FILE), Kind::File);
static SOCKET: Member = link("", pointer!(sockets::SOCKET), Kind::Socket);
static ADDRESS: Member = link("", pointer!(sockets::SOCKADDR), Kind::Address);
static MESSAGE: Member = link("", pointer!(sockets::MSGHDR), Kind::Message);

macro_rules! hosts {
    ($hook:ident) => { &[stringify!($hook)] };
    ($hook:ident $first:ident $($second:ident)?) => { &[stringify!($first) $(, stringify!($second))?] };
}

/// Makes the table of signatures and each hook's block from one list, so that they agree.
macro_rules! signatures {
    ($(
        $hook:ident($current:ty) -> $result:expr, $(on $($host:ident)+,)? {
            $($parameter:ident: $shape:expr => $ty:ty,)*
        }
    )*) => {
        #[expect(non_camel_case_types)]
        enum Index { $($hook),* }

        pub static HOOKS: [Signature; [$(Index::$hook),*].len()] = [$(Signature {
            name: stringify!($hook),
            hosts: hosts!($hook $($($host)+)?),
            result: $result,
            parameters: &[$(parameter(&$shape, stringify!($parameter))),*],
            slots: $hook::SLOTS,
        }),*];

        $(
            #[repr(C)]
            pub struct $hook<'a> {
                $($parameter: $ty,)*
                // Last, or LLVM copies it and the next argument in one wide load, which stalls: the
                // call site has just stored them one by one.
                current: $current,
                lifetime: PhantomData<&'a ()>,
            }

            impl<'a> $hook<'a> {
                // SAFETY: each offset and its closure name the same field, and the slots are used
                // only for this hook, whose block this is.
                const SLOTS: &'static [Slot] = unsafe {
                    &[
                        Slot::new(offset_of!(Self, current), |it: &$hook<'static>| &it.current),
                        $(Slot::new(offset_of!(Self, $parameter), |it: &$hook<'static>| &it.$parameter),)*
                    ]
                };

                #[inline(always)]
                pub fn new(current: $current, $($parameter: $ty),*) -> Self {
                    const { assert!(Self::SLOTS.len() <= MOST_ARGS) };
                    Self { current, $($parameter,)* lifetime: PhantomData }
                }
            }

            // SAFETY: `HOOKS` is in the order of `Index`, and has these slots there.
            unsafe impl Block for $hook<'_> {
                const HOOK: usize = Index::$hook as usize;
            }
        )*
    };
}

signatures! {
    capable(&'a Task) -> Verdict, {
        cred: CRED => &'a Task,
        ns: opaque(&USER_NS) => Unknown,
        cap: INT => u64,
        opts: UINT => u64,
    }
    d_instantiate(Unknown) -> Nothing, {
        dentry: DENTRY => Named<'a>,
        inode: INODE => &'a Inode,
    }
    inode_init_security(&'a Task) -> VerdictOr(Errno::EOPNOTSUPP), {
        inode: INODE => &'a Inode,
        dir: INODE => Option<&'a Inode>,
        qstr: link("", pointer!(const files::QSTR), Kind::Qstr) => NewName<'a>,
        xattrs: optional(&Type::Opaque("xattr")) => Unknown,
        xattr_count: opaque(&Type::INT) => Unknown,
    }
    inode_getsecctx(Unknown) -> Nothing, {
        inode: INODE => &'a Inode,
        ctx: optional(&Type::VOID_POINTER) => Unknown,
        ctxlen: opaque(&Type::U32) => Unknown,
    }
    inode_permission(&'a Task) -> Verdict, {
        inode: INODE => &'a Inode,
        mask: INT => u64,
    }
    inode_create(&'a Task) -> Verdict, {
        dir: INODE => &'a Inode,
        dentry: DENTRY => Child<'a>,
        mode: MODE => u64,
    }
    inode_mkdir(&'a Task) -> Verdict, {
        dir: INODE => &'a Inode,
        dentry: DENTRY => Child<'a>,
        mode: MODE => u64,
    }
    inode_mknod(&'a Task) -> Verdict, {
        dir: INODE => &'a Inode,
        dentry: DENTRY => Child<'a>,
        mode: MODE => u64,
        dev: number(scalars::DEV) => u64,
    }
    inode_symlink(&'a Task) -> Verdict, {
        dir: INODE => &'a Inode,
        dentry: DENTRY => Child<'a>,
        old_name: STRING => &'a [u8],
    }
    inode_link(&'a Task) -> Verdict, {
        old_dentry: DENTRY => Named<'a>,
        dir: INODE => &'a Inode,
        new_dentry: DENTRY => Child<'a>,
    }
    inode_unlink(&'a Task) -> Verdict, {
        dir: INODE => &'a Inode,
        dentry: DENTRY => Child<'a>,
    }
    inode_rmdir(&'a Task) -> Verdict, {
        dir: INODE => &'a Inode,
        dentry: DENTRY => Child<'a>,
    }
    inode_rename(&'a Task) -> Verdict, {
        old_dir: INODE => &'a Inode,
        old_dentry: DENTRY => Child<'a>,
        new_dir: INODE => Shared<&'a Inode>,
        new_dentry: DENTRY => Child<'a>,
    }
    inode_readlink(&'a Task) -> Verdict, {
        dentry: DENTRY => Named<'a>,
    }
    inode_getattr(&'a Task) -> Verdict, {
        path: PATH => Named<'a>,
    }
    inode_setattr(&'a Task) -> Verdict, {
        idmap: IDMAP => Unknown,
        dentry: DENTRY => Named<'a>,
        attr: link("", pointer!(files::IATTR), Kind::Iattr) => Attributes<'a>,
    }
    ismaclabel(Unknown) -> Nothing, {
        name: STRING => &'a [u8],
    }
    inode_getxattr(&'a Task) -> Verdict, {
        dentry: DENTRY => Named<'a>,
        name: STRING => &'a [u8],
    }
    inode_listxattr(&'a Task) -> Verdict, {
        dentry: DENTRY => Named<'a>,
    }
    inode_setxattr(&'a Task) -> Verdict, {
        idmap: IDMAP => Unknown,
        dentry: DENTRY => Named<'a>,
        name: STRING => &'a [u8],
        value: BYTES => &'a [u8],
        size: SIZE => u64,
        flags: flags(Type::INT) => CallFlags<'a>,
    }
    inode_post_setxattr(&'a Task) -> Nothing, {
        dentry: DENTRY => Named<'a>,
        name: STRING => &'a [u8],
        value: BYTES => &'a [u8],
        size: SIZE => u64,
        flags: flags(Type::INT) => CallFlags<'a>,
    }
    inode_removexattr(&'a Task) -> Verdict, {
        idmap: IDMAP => Unknown,
        dentry: DENTRY => Named<'a>,
        name: STRING => &'a [u8],
    }
    sb_statfs(&'a Task) -> Verdict, {
        dentry: DENTRY => Named<'a>,
    }
    file_open(&'a Task) -> Verdict, {
        file: FILE => Opening<'a>,
    }
    file_permission(&'a Task) -> Verdict, {
        file: FILE => Open<'a>,
        mask: INT => u64,
    }
    file_release(&'a Task) -> Nothing, {
        file: FILE => Open<'a>,
    }
    mmap_file(&'a Task) -> Verdict, {
        file: FILE => Mapped<'a>,
        reqprot: ULONG => u64,
        prot: ULONG => Granted<'a>,
        flags: ULONG => u64,
    }
    task_alloc(&'a Task) -> Verdict, {
        task: TASK => Newborn<'a>,
        clone_flags: flags(Type::ULONG) => CallFlags<'a>,
    }
    task_kill(&'a Task) -> Verdict, {
        p: TASK => Shared<&'a Task>,
        info: optional(&Type::Opaque("kernel_siginfo")) => Unknown,
        sig: INT => u64,
        cred: CRED => Null,
    }
    task_getsecctx(Unknown) -> Nothing, {
        task: TASK => &'a Task,
    }
    bprm_creds_for_exec(&'a Task) -> Verdict, {
        bprm: BINPRM => Early<'a>,
    }
    bprm_check_security(&'a Task) -> Verdict, {
        bprm: BINPRM => Early<'a>,
    }
    bprm_committing_creds(Execing<'a>) -> Nothing, {
        bprm: BINPRM => Exec<'a>,
    }
    socket_create(&'a Task) -> Verdict, {
        family: INT => u64,
        r#type: INT => u64,
        protocol: INT => u64,
        kern: INT => u64,
    }
    socket_bind(&'a Task) -> Verdict, {
        sock: SOCKET => &'a Socket,
        address: ADDRESS => &'a SockAddr,
        addrlen: INT => u64,
    }
    socket_connect(&'a Task) -> Verdict, {
        sock: SOCKET => &'a Socket,
        address: ADDRESS => &'a SockAddr,
        addrlen: INT => u64,
    }
    socket_sendmsg(&'a Task) -> Verdict, {
        sock: SOCKET => &'a Socket,
        msg: MESSAGE => Sent<'a>,
        size: INT => u64,
    }
    socket_recvmsg(&'a Task) -> Verdict, {
        sock: SOCKET => &'a Socket,
        msg: MESSAGE => Received,
        size: INT => u64,
        flags: flags(Type::INT) => CallFlags<'a>,
    }
    syscall_exit(&'a Task) -> Nothing, {
        id: LONG => u64,
        ret: LONG => u64,
    }

    path_mknod(&'a Task) -> Verdict, on inode_create inode_mknod, {
        dir: PATH => Above<'a>,
        dentry: DENTRY => Child<'a>,
        mode: MODE => u64,
        dev: UINT => u64,
    }
    path_mkdir(&'a Task) -> Verdict, on inode_mkdir, {
        dir: PATH => Above<'a>,
        dentry: DENTRY => Child<'a>,
        mode: MODE => u64,
    }
    path_symlink(&'a Task) -> Verdict, on inode_symlink, {
        dir: PATH => Above<'a>,
        dentry: DENTRY => Child<'a>,
        old_name: STRING => &'a [u8],
    }
    path_link(&'a Task) -> Verdict, on inode_link, {
        old_dentry: DENTRY => Named<'a>,
        new_dir: PATH => Above<'a>,
        new_dentry: DENTRY => Child<'a>,
    }
    path_unlink(&'a Task) -> Verdict, on inode_unlink, {
        dir: PATH => Above<'a>,
        dentry: DENTRY => Child<'a>,
    }
    path_rmdir(&'a Task) -> Verdict, on inode_rmdir, {
        dir: PATH => Above<'a>,
        dentry: DENTRY => Child<'a>,
    }
    path_rename(&'a Task) -> Verdict, on inode_rename, {
        old_dir: PATH => Above<'a>,
        old_dentry: DENTRY => Child<'a>,
        new_dir: PATH => Shared<Above<'a>>,
        new_dentry: DENTRY => Child<'a>,
        flags: flags(Type::UINT) => CallFlags<'a>,
    }
    path_chmod(&'a Task) -> Verdict, on inode_setattr, {
        path: PATH => Named<'a>,
        mode: MODE => u64,
    }
    path_chown(&'a Task) -> Verdict, on inode_setattr, {
        path: PATH => Named<'a>,
        uid: number(scalars::KUID) => u64,
        gid: number(scalars::KGID) => u64,
    }
    path_truncate(&'a Task) -> Verdict, on inode_setattr, {
        path: PATH => Named<'a>,
    }
    file_truncate(&'a Task) -> Verdict, on inode_setattr, {
        file: FILE => Through<'a>,
    }
    inode_get_acl(&'a Task) -> Verdict, on inode_getxattr, {
        idmap: IDMAP => Unknown,
        dentry: DENTRY => Named<'a>,
        acl_name: STRING => &'a [u8],
    }
    inode_set_acl(&'a Task) -> Verdict, on inode_setxattr, {
        idmap: IDMAP => Unknown,
        dentry: DENTRY => Named<'a>,
        acl_name: STRING => &'a [u8],
        kacl: ACL => Unknown,
    }
    inode_post_set_acl(&'a Task) -> Nothing, on inode_post_setxattr, {
        dentry: DENTRY => Named<'a>,
        acl_name: STRING => &'a [u8],
        kacl: ACL => Unknown,
    }
    inode_remove_acl(&'a Task) -> Verdict, on inode_removexattr, {
        idmap: IDMAP => Unknown,
        dentry: DENTRY => Named<'a>,
        acl_name: STRING => &'a [u8],
    }
    bprm_creds_from_file(&'a Task) -> Verdict, on bprm_check_security, {
        bprm: BINPRM => Exec<'a>,
        file: link("", pointer!(const files::FILE), Kind::File) => Open<'a>,
    }
    bprm_committed_creds(Execing<'a>) -> Nothing, on bprm_committing_creds, {
        bprm: BINPRM => Exec<'a>,
    }
    socket_post_create(&'a Task) -> Verdict, on socket_create, {
        sock: SOCKET => NewSocket<'a>,
        family: INT => u64,
        r#type: INT => u64,
        protocol: INT => u64,
        kern: INT => u64,
    }
}
