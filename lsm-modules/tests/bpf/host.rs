//! A small host, and the compiled programs.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use lsm_core::{Blobs, Stack};
use lsm_modules::bpf::{Config, Engine, Loader, Object};
use lsm_modules::*;

pub const ENGINES: &[Engine] = &[
    Engine::Interpreter,
    #[cfg(feature = "bpf-jit")]
    Engine::Jit,
];

/// A checked-in object, or its namesake under `LSM_BPF_OBJECTS`.
pub fn object_file(name: &str) -> Vec<u8> {
    let package = env::var_os("LSM_BPF_OBJECTS")
        .map_or(env!("CARGO_MANIFEST_DIR").into(), |root| {
            PathBuf::from(root).join("lsm-modules")
        });
    let in_folder = |folder| fs::read(package.join(folder).join(format!("{name}.bpf.o")));
    let found = in_folder("tests/bpf/programs").or_else(|_| in_folder("examples/bpf"));
    found.unwrap_or_else(|error| panic!("{name}: {error}"))
}

/// The object, loaded afresh for each engine.
pub fn on_each_engine(name: &str) -> impl Iterator<Item = Object> {
    let bytes = object_file(name);
    (ENGINES.iter()).map(move |&engine| Loader::new().engine(engine).load(&bytes).unwrap())
}

pub fn stack() -> Stack<Security> {
    let builder = Stack::<Security>::builder().module_with(|cx| Config::new().init(cx));
    builder.build().unwrap()
}

/// Thread 41 of process 40, whose parent is 7.
pub fn task() -> Task {
    let mut task = Task::new(Pid(41), Cred::new(Uid(1000), Gid(100)), Blobs::empty());
    (task.tgid, task.ppid, task.comm) = (Pid(40), Pid(7), Comm::new("editor"));
    task
}

pub fn file(path: &str, owner: u32) -> File {
    let mut stat = Stat::new(Mode(0o100_640), Uid(owner), Gid(42));
    let (dev, ino) = (Dev::new(8, 1), 0x1_0000_0002);
    (stat.id, stat.size) = (Some(FileId { dev, ino }), 1234);
    stat.nlink = 1;
    let inode = Arc::new(Inode::new(&stat, Blobs::empty()));
    File::new(path, inode, OpenFlags::RDWR, Blobs::empty())
}

pub fn socket() -> Socket {
    Socket::new(Family::INET, SockType::DGRAM, Protocol::UDP, Blobs::empty())
}

pub fn open(stack: &Stack<Security>) -> Result<(), Errno> {
    stack.hooks().file_open(&task(), &file("/etc/motd", 0))
}

pub fn int(object: &Object, name: &str) -> i32 {
    i32::from_le_bytes(object.global(name).unwrap().try_into().unwrap())
}

/// Makes a call with one program attached, and returns what that program passed to `SEE`.
pub fn seen(
    object: &Object,
    program: &str,
    call: impl FnOnce(&Stack<Security>) -> Result<(), Errno>,
) -> Vec<i64> {
    let (stack, program) = (stack(), object.program(program).unwrap());
    object.set_global("count", &[0; 4]).unwrap();
    let _link = object.only(program.name()).unwrap().attach(&stack).unwrap();
    let verdict = call(&stack);
    assert_eq!(verdict, Ok(()), "{:?}", program.faults().next());
    let bytes = object.global("seen").unwrap();
    let values = bytes.as_chunks().0.iter().copied().map(i64::from_le_bytes);
    values.take(int(object, "count") as usize).collect()
}

pub fn padded<const N: usize>(text: &str) -> [u8; N] {
    std::array::from_fn(|index| *text.as_bytes().get(index).unwrap_or(&0))
}
