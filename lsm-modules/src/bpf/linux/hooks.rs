//! Each standard hook as a program sees it: Linux's parameters, and what each is made from.

use lsm_core::module;

use super::arg::{Arg, Object};
use super::signature::Signature;
use super::source::{Kind, Member, Source, Step, Type};
use super::structs::{self as s, pointer};
use super::structs::{BINPRM, CRED, DENTRY, FILE, IATTR, INODE, MSGHDR, PATH, QSTR};
use super::structs::{SOCKADDR, SOCKET, TASK};
use super::view::MOST_ARGS;
use crate::bpf::engine::attach::Attachments;
use crate::bpf::engine::schema::Args;
use crate::{
    Access, Binprm, Cap, Dentry, Dev, Errno, File, Hooks, Iattr, Inode, MapFlags, Mode, Prot,
    Signal, SockAddr, Socket, Syscall, Task, XattrName,
};

/// The module that runs attached programs. A hook with none is switched off.
///
/// Attach with [`Object::attach`](crate::bpf::Object::attach) or
/// [`Program::attach`](crate::bpf::Program::attach).
// The attachments are for the schema that is made from `HOOKS`.
pub struct Bpf(pub(super) Attachments);

impl Bpf {
    /// Runs the programs of the hook at `HOOK` in [`HOOKS`].
    #[inline(always)]
    #[allow(unsafe_code)]
    fn call<const HOOK: usize, const N: usize>(&self, args: &[Arg<'_>; N]) -> Verdict {
        const { assert!(N == HOOKS[HOOK].arg_count() && N <= MOST_ARGS) };
        // SAFETY: a block for a standard hook is that many `Arg`s.
        unsafe { self.0.call(HOOK, Args::new(args)) }
    }
}

/// What a hook returns, given the programs' verdict.
trait Outcome {
    const DECIDES: bool = false;
    fn from_verdict(verdict: Result<(), Errno>) -> Self;
}

impl Outcome for Result<(), Errno> {
    const DECIDES: bool = true;

    #[inline(always)]
    fn from_verdict(verdict: Self) -> Self {
        verdict
    }
}

/// A program never answers a query, so the module that can is always asked.
impl<T> Outcome for Option<T> {
    #[inline(always)]
    fn from_verdict(_: Result<(), Errno>) -> Self {
        None
    }
}

impl Outcome for () {
    #[inline(always)]
    fn from_verdict(_: Result<(), Errno>) {}
}

/// The type and source of a parameter.
type Shape = (Type, Source);

const fn link(ty: Type, to: Kind, optional: bool) -> Shape {
    let step = Step::Same;
    (ty, Source::Link { to, step, optional })
}

const fn int(ty: Type) -> Shape {
    (ty, Source::Host(s::INTEGER, None))
}

/// Always NULL.
const fn opaque(ty: &'static Type) -> Shape {
    (Type::Pointer(ty), Source::Parts)
}

const INT: Shape = int(Type::INT);
const ULONG: Shape = int(Type::ULONG);
const MODE: Shape = int(s::UMODE);
const STRING: Shape = link(Type::STRING, Kind::Text, false);
const BYTES: Shape = link(Type::Pointer(&Type::Const(&Type::Void)), Kind::Text, false);
const IDMAP: Shape = opaque(&Type::Opaque("mnt_idmap"));
static TASK_P: Shape = link(pointer!(TASK), Kind::Task, false);
static INODE_P: Shape = link(pointer!(INODE), Kind::Inode, false);
static DENTRY_P: Shape = link(pointer!(DENTRY), Kind::Dentry, false);
static FILE_P: Shape = link(pointer!(FILE), Kind::File, false);
static BINPRM_P: Shape = link(pointer!(BINPRM), Kind::Binprm, false);
static SOCKET_P: Shape = link(pointer!(SOCKET), Kind::Socket, false);
static ADDRESS_P: Shape = link(pointer!(SOCKADDR), Kind::Address, false);
static MESSAGE_P: Shape = link(pointer!(MSGHDR), Kind::Message, false);

type Verdict = Result<(), Errno>;
type Label = Option<std::sync::Arc<str>>;

macro_rules! current {
    () => {
        Arg::NULL
    };
    ($task:ident) => {
        Arg::task($task)
    };
}

/// Makes the table of signatures and the module's hooks from one list, so that they agree.
macro_rules! standard_hooks {
    ($(
        fn $hook:ident($($argument:tt)*) -> $result:ty $(, by $task:ident)? {
            $($parameter:ident: $shape:expr => $value:expr,)*
        }
    )*) => {
        #[expect(non_camel_case_types)]
        enum Index { $($hook),* }

        pub static HOOKS: [Signature; [$(Index::$hook),*].len()] = [$(Signature {
            name: stringify!($hook),
            decides: <$result as Outcome>::DECIDES,
            has_task: !concat!($(stringify!($task))?).is_empty(),
            parameters: &[$(Member { name: stringify!($parameter), ty: $shape.0, source: $shape.1 }),*],
        }),*];

        #[module(name = "bpf")]
        impl Hooks for Bpf {$(
            fn $hook(&self, $($argument)*) -> $result {
                let args = [current!($($task)?), $($value),*];
                Outcome::from_verdict(self.call::<{ Index::$hook as usize }, _>(&args))
            }
        )*}
    };
}

standard_hooks! {
    fn capable(task: &Task, cap: Cap) -> Verdict, by task {
        cred: link(pointer!(const CRED), Kind::Cred, false) => Arg::task(task),
        ns: opaque(&Type::Opaque("user_namespace")) => Arg::NULL,
        cap: INT => Arg::int(cap.get()),
        opts: int(Type::UINT) => Arg::NULL,
    }
    fn d_instantiate(dentry: &Dentry<'_>, _stored: Option<&[u8]>) -> Verdict {
        dentry: DENTRY_P => Arg::dentry(dentry),
        inode: INODE_P => Arg::inode(dentry.inode),
    }
    fn inode_init_security(task: &Task, dir: Option<&Inode>, dentry: &Dentry<'_>) -> Verdict, by task {
        inode: INODE_P => Arg::inode(dentry.inode),
        dir: link(pointer!(INODE), Kind::Inode, true) => dir.map_or(Arg::NULL, Arg::inode),
        qstr: link(pointer!(const QSTR), Kind::Qstr, false) => Arg::dentry(dentry),
        xattrs: opaque(&Type::Opaque("xattr")) => Arg::NULL,
        xattr_count: opaque(&Type::INT) => Arg::NULL,
    }
    fn inode_getsecctx(inode: &Inode) -> Label {
        inode: INODE_P => Arg::inode(inode),
        ctx: opaque(&Type::VOID_POINTER) => Arg::NULL,
        ctxlen: opaque(&Type::U32) => Arg::NULL,
    }
    fn inode_permission(task: &Task, dentry: &Dentry<'_>, mask: Access) -> Verdict, by task {
        inode: INODE_P => Arg::inode(dentry.inode),
        mask: INT => Arg::int(mask.bits()),
    }
    fn inode_create(task: &Task, dir: &Inode, path: &[u8], mode: Mode) -> Verdict, by task {
        dir: INODE_P => Arg::inode(dir),
        dentry: DENTRY_P => Arg::entry(path, None),
        mode: MODE => Arg::int(mode.0),
    }
    fn inode_mkdir(task: &Task, dir: &Inode, path: &[u8], mode: Mode) -> Verdict, by task {
        dir: INODE_P => Arg::inode(dir),
        dentry: DENTRY_P => Arg::entry(path, None),
        mode: MODE => Arg::int(mode.0),
    }
    fn inode_mknod(task: &Task, dir: &Inode, path: &[u8], mode: Mode, dev: Dev) -> Verdict, by task {
        dir: INODE_P => Arg::inode(dir),
        dentry: DENTRY_P => Arg::entry(path, None),
        mode: MODE => Arg::int(mode.0),
        dev: int(s::DEV) => Arg::int(s::kernel_dev(dev)),
    }
    fn inode_symlink(task: &Task, dir: &Inode, path: &[u8], target: &[u8]) -> Verdict, by task {
        dir: INODE_P => Arg::inode(dir),
        dentry: DENTRY_P => Arg::entry(path, None),
        old_name: STRING => Arg::text(target),
    }
    fn inode_link(task: &Task, old: &Dentry<'_>, dir: &Inode, path: &[u8]) -> Verdict, by task {
        old_dentry: DENTRY_P => Arg::dentry(old),
        dir: INODE_P => Arg::inode(dir),
        new_dentry: DENTRY_P => Arg::entry(path, None),
    }
    fn inode_unlink(task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Verdict, by task {
        dir: INODE_P => Arg::inode(dir),
        dentry: DENTRY_P => Arg::dentry(dentry),
    }
    fn inode_rmdir(task: &Task, dir: &Inode, dentry: &Dentry<'_>) -> Verdict, by task {
        dir: INODE_P => Arg::inode(dir),
        dentry: DENTRY_P => Arg::dentry(dentry),
    }
    fn inode_rename(
        task: &Task,
        old_dir: &Inode,
        old: &Dentry<'_>,
        new_dir: &Inode,
        new_path: &[u8],
        replaced: Option<&Inode>
    ) -> Verdict, by task {
        old_dir: INODE_P => Arg::inode(old_dir),
        old_dentry: DENTRY_P => Arg::dentry(old),
        new_dir: INODE_P => Arg::inode(new_dir),
        new_dentry: DENTRY_P => Arg::entry(new_path, replaced),
    }
    fn inode_readlink(task: &Task, dentry: &Dentry<'_>) -> Verdict, by task {
        dentry: DENTRY_P => Arg::dentry(dentry),
    }
    fn inode_getattr(task: &Task, dentry: &Dentry<'_>) -> Verdict, by task {
        path: link(pointer!(const PATH), Kind::Path, false) => Arg::dentry(dentry),
    }
    fn inode_setattr(task: &Task, dentry: &Dentry<'_>, attr: &Iattr) -> Verdict, by task {
        idmap: IDMAP => Arg::NULL,
        dentry: DENTRY_P => Arg::dentry(dentry),
        attr: link(pointer!(IATTR), Kind::Iattr, false) => Arg::of(Object::Attributes(attr)),
    }
    fn ismaclabel(name: &[u8]) -> Option<()> {
        name: STRING => Arg::text(name),
    }
    fn inode_getxattr(task: &Task, dentry: &Dentry<'_>, name: &XattrName<'_>) -> Verdict, by task {
        dentry: DENTRY_P => Arg::dentry(dentry),
        name: STRING => Arg::text(name.as_bytes()),
    }
    fn inode_listxattr(task: &Task, dentry: &Dentry<'_>) -> Verdict, by task {
        dentry: DENTRY_P => Arg::dentry(dentry),
    }
    fn inode_setxattr(
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8]
    ) -> Verdict, by task {
        idmap: IDMAP => Arg::NULL,
        dentry: DENTRY_P => Arg::dentry(dentry),
        name: STRING => Arg::text(name.as_bytes()),
        value: BYTES => Arg::text(value),
        size: int(Type::SIZE) => Arg::int(value.len() as u64),
        flags: INT => Arg::NULL,
    }
    fn inode_post_setxattr(
        task: &Task,
        dentry: &Dentry<'_>,
        name: &XattrName<'_>,
        value: &[u8]
    ) -> (), by task {
        dentry: DENTRY_P => Arg::dentry(dentry),
        name: STRING => Arg::text(name.as_bytes()),
        value: BYTES => Arg::text(value),
        size: int(Type::SIZE) => Arg::int(value.len() as u64),
        flags: INT => Arg::NULL,
    }
    fn inode_removexattr(task: &Task, dentry: &Dentry<'_>, name: &XattrName<'_>) -> Verdict, by task {
        idmap: IDMAP => Arg::NULL,
        dentry: DENTRY_P => Arg::dentry(dentry),
        name: STRING => Arg::text(name.as_bytes()),
    }
    fn file_open(task: &Task, file: &File) -> Verdict, by task {
        file: FILE_P => Arg::file(file),
    }
    fn file_permission(task: &Task, file: &File, mask: Access) -> Verdict, by task {
        file: FILE_P => Arg::file(file),
        mask: INT => Arg::int(mask.bits()),
    }
    fn file_release(task: &Task, file: &File) -> (), by task {
        file: FILE_P => Arg::file(file),
    }
    fn mmap_file(task: &Task, file: Option<&File>, prot: Prot, flags: MapFlags) -> Verdict, by task {
        file: link(pointer!(FILE), Kind::File, true) => file.map_or(Arg::NULL, Arg::file),
        reqprot: ULONG => Arg::int(prot.bits()),
        prot: ULONG => Arg::int(prot.bits()),
        flags: ULONG => Arg::int(flags.bits()),
    }
    fn task_alloc(task: &Task, child: &Task) -> Verdict, by task {
        task: TASK_P => Arg::task(child),
        clone_flags: ULONG => Arg::int(clone_flags(task, child)),
    }
    fn task_kill(task: &Task, target: &Task, signal: Signal) -> Verdict, by task {
        p: TASK_P => Arg::task(target),
        info: opaque(&Type::Opaque("kernel_siginfo")) => Arg::NULL,
        sig: INT => Arg::int(signal.0),
        cred: link(pointer!(const CRED), Kind::Cred, true) => Arg::NULL,
    }
    fn task_getsecctx(task: &Task) -> Label {
        task: TASK_P => Arg::task(task),
    }
    fn bprm_creds_for_exec(task: &Task, bprm: &mut Binprm) -> Verdict, by task {
        bprm: BINPRM_P => Arg::binprm(bprm),
    }
    fn bprm_check_security(task: &Task, bprm: &Binprm) -> Verdict, by task {
        bprm: BINPRM_P => Arg::binprm(bprm),
    }
    fn bprm_committing_creds(task: &Task, bprm: &Binprm) -> (), by task {
        bprm: BINPRM_P => Arg::binprm(bprm),
    }
    fn socket_create(task: &Task, socket: &Socket) -> Verdict, by task {
        family: INT => Arg::int(socket.family.0),
        type: INT => Arg::int(socket.kind.get()),
        protocol: INT => Arg::int(socket.protocol.0),
        kern: INT => Arg::NULL,
    }
    fn socket_bind(task: &Task, socket: &Socket, address: &SockAddr) -> Verdict, by task {
        sock: SOCKET_P => Arg::of(Object::Socket(socket)),
        address: ADDRESS_P => Arg::of(Object::Address(address)),
        addrlen: INT => Arg::int(address.as_bytes().len() as u64),
    }
    fn socket_connect(task: &Task, socket: &Socket, address: &SockAddr) -> Verdict, by task {
        sock: SOCKET_P => Arg::of(Object::Socket(socket)),
        address: ADDRESS_P => Arg::of(Object::Address(address)),
        addrlen: INT => Arg::int(address.as_bytes().len() as u64),
    }
    fn socket_sendmsg(
        task: &Task,
        socket: &Socket,
        address: Option<&SockAddr>,
        size: usize
    ) -> Verdict, by task {
        sock: SOCKET_P => Arg::of(Object::Socket(socket)),
        msg: MESSAGE_P => Arg::of(Object::Message(address)),
        size: INT => Arg::int(int_size(size)),
    }
    fn socket_recvmsg(task: &Task, socket: &Socket, size: usize) -> Verdict, by task {
        sock: SOCKET_P => Arg::of(Object::Socket(socket)),
        msg: MESSAGE_P => Arg::of(Object::Message(None)),
        size: INT => Arg::int(int_size(size)),
        flags: INT => Arg::NULL,
    }
    fn syscall_exit(task: &Task, call: &Syscall<'_>) -> (), by task {
        id: int(Type::LONG) => Arg::int(call.number),
        ret: int(Type::LONG) => Arg::int(call.exit() as u64),
    }
}

/// The one flag that the two tasks tell of.
fn clone_flags(task: &Task, child: &Task) -> u64 {
    const CLONE_THREAD: u64 = 0x1_0000;
    u64::from(child.tgid == task.tgid) * CLONE_THREAD
}

/// Saturates, so that a huge size does not pass for a small one.
fn int_size(size: usize) -> u64 {
    size.min(i32::MAX as usize) as u64
}
