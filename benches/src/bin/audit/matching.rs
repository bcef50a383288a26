//! Whether one rule matches a call: a switch for each field in turn, as in Linux.

use lsm_modules::{Arch, Syscall, Task};

use crate::rule::{ATTR, EXEC, Field, Number, Op, READ, Reach, Rule, Target, WRITE, known_call};

/// What `perm=` goes by, for each architecture and call.
pub struct Classes([[Class; 512]; 4]);

#[derive(Clone, Copy)]
enum Class {
    Fixed(u8),
    Open { flags: u8 },
}

impl Classes {
    /// Has the calls that the workloads and the agreement test make.
    pub fn new() -> Self {
        Self(
            [Arch::X86_64, Arch::X86, Arch::Aarch64, Arch::Arm].map(|arch| {
                let mut classes = [Class::Fixed(0); 512];
                for (name, class) in [
                    ("open", Class::Open { flags: 1 }),
                    ("openat", Class::Open { flags: 2 }),
                    ("execve", Class::Fixed(EXEC)),
                    ("unlinkat", Class::Fixed(WRITE)),
                    ("renameat", Class::Fixed(WRITE)),
                    ("linkat", Class::Fixed(WRITE | ATTR)),
                    ("fchmodat", Class::Fixed(ATTR)),
                    ("readlinkat", Class::Fixed(READ)),
                ] {
                    if let Some(number) = known_call(arch, name) {
                        classes[number as usize] = class;
                    }
                }
                classes
            }),
        )
    }

    fn access(&self, call: &Syscall<'_>) -> u8 {
        match self.0[call.arch as usize].get(call.number as usize) {
            None => 0,
            Some(&Class::Fixed(access)) => access,
            Some(&Class::Open { flags }) => {
                [READ, WRITE, READ | WRITE, READ | WRITE][call.args[flags as usize] as usize & 3]
            }
        }
    }
}

/// A call's paths in absolute form. Linux has them from its path walk. Here they are worked out at
/// most once a call, when a rule first needs them, in buffers that are used again.
#[derive(Default)]
pub struct Names {
    ready: bool,
    /// Empty for a path that needed no work.
    resolved: [Vec<u8>; 4],
}

impl Names {
    pub fn forget(&mut self) {
        self.ready = false;
    }

    #[inline]
    pub fn get<'a>(&'a mut self, call: &Syscall<'a>, item: usize) -> &'a [u8] {
        if !self.ready {
            self.resolve(call);
        }
        match &self.resolved[item][..] {
            [] => call.paths[item].path,
            resolved => resolved,
        }
    }

    #[inline(never)]
    fn resolve(&mut self, call: &Syscall<'_>) {
        self.ready = true;
        for (touched, out) in call.paths.iter().zip(&mut self.resolved) {
            out.clear();
            let start = match (touched.path, call.cwd) {
                ([b'/', ..], _) if is_clean(touched.path) => continue,
                ([b'/', ..], _) => &[],
                ([_, ..], Some(cwd)) => cwd,
                _ => continue,
            };
            for part in [start, touched.path] {
                for component in part.split(|&byte| byte == b'/') {
                    match component {
                        b"" | b"." => {}
                        b".." => out.truncate(out.iter().rposition(|&b| b == b'/').unwrap_or(0)),
                        name => {
                            out.push(b'/');
                            out.extend_from_slice(name);
                        }
                    }
                }
            }
            if out.is_empty() {
                out.push(b'/');
            }
        }
    }
}

/// True only if no slash ends the path or comes before a slash or a dot. It reads a word at a time,
/// as the module does, so that the comparison is about the rules.
fn is_clean(mut path: &[u8]) -> bool {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    let suspect = |word: &[u8; 8]| {
        // A dot and a slash differ only in their lowest bit.
        let others = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'/'));
        let pairs = others | (others & !ONES) >> 8 | 0xff << 56;
        pairs.wrapping_sub(ONES) & !pairs & ONES << 7 != 0
    };
    let Some(last) = path.last_chunk() else {
        return !path.ends_with(b"/") && !path.windows(2).any(|pair| matches!(pair, b"//" | b"/."));
    };
    while let Some(word) = path.first_chunk() {
        if suspect(word) {
            return false;
        }
        path = &path[7..];
    }
    !suspect(last) && last[7] != b'/'
}

pub struct Context<'a> {
    pub task: &'a Task,
    pub call: &'a Syscall<'a>,
    pub classes: &'a Classes,
    pub names: &'a mut Names,
}

/// Out of line, as Linux's is: it serves several lists.
#[inline(never)]
pub fn matches(rule: &Rule, cx: &mut Context<'_>) -> bool {
    let (task, call) = (cx.task, cx.call);
    rule.fields.iter().all(|field| match *field {
        Field::Arch(op, arch) => (call.arch == arch) == (op == Op::Equal),
        Field::Perm(perm) => cx.classes.access(call) & perm != 0,
        Field::Watch(ref target, reach) => is_touched(target, reach, cx),
        Field::Number(Number::Gid, op @ (Op::Equal | Op::NotEqual), gid) => {
            let member = task.cred.gid.0 == gid || task.cred.groups.iter().any(|g| g.0 == gid);
            member == (op == Op::Equal)
        }
        Field::Number(number, op, value) => any(number, cx, |found| compare(found, op, value)),
        Field::Compare(left, op, right) => any(left, cx, |left| {
            any(right, cx, |right| compare(left, op, right))
        }),
        Field::Exe(op, ref target) => {
            let exe = task.exe.as_ref();
            exe.is_some_and(|exe| exe.id == Some(target.id) || exe.path == *target.path)
                == (op == Op::Equal)
        }
        Field::SubjectType(op, ref name) => (call.stack.hooks().task_getsecctx(task))
            .is_some_and(|context| (context.split(':').nth(2) == Some(name)) == (op == Op::Equal)),
        Field::OneFile(ref tests) => (0..call.paths.len()).any(|item| file_passes(tests, item, cx)),
    })
}

/// Whether `tests` would match if the call had touched only this file.
#[cold]
#[inline(never)]
pub fn file_passes(tests: &Rule, item: usize, cx: &Context<'_>) -> bool {
    let whole = cx.call;
    let mut call = Syscall::new(
        whole.stack,
        whole.arch,
        whole.number,
        whole.args,
        whole.result,
    );
    (call.paths, call.cwd) = (&whole.paths[item..=item], whole.cwd);
    let (call, names) = (&call, &mut Names::default());
    matches(
        tests,
        &mut Context {
            call,
            names,
            task: cx.task,
            classes: cx.classes,
        },
    )
}

#[inline(always)]
fn any(number: Number, cx: &Context<'_>, test: impl Fn(u32) -> bool) -> bool {
    let (task, call) = (cx.task, cx.call);
    let inodes = || call.paths.iter().filter_map(|path| path.inode);
    test(match number {
        Number::Pid => task.tgid.0,
        Number::Auid => task.loginuid.0,
        Number::Uid => task.cred.uid.0,
        Number::Euid => task.cred.euid.0,
        Number::Gid => task.cred.gid.0,
        Number::Exit => call.exit() as u32,
        Number::Success => call.result.is_ok().into(),
        Number::Argument(index) => call.args[usize::from(index & 3)] as u32,
        Number::ObjUid => {
            return call.paths.iter().any(|path| match path.inode {
                Some(inode) => test(inode.uid().0),
                None => call.result.is_err() && test(0),
            });
        }
        Number::Inode => {
            return inodes()
                .filter_map(|i| i.id())
                .any(|id| test(id.ino as u32));
        }
    })
}

fn compare(left: u32, op: Op, right: u32) -> bool {
    match op {
        Op::Equal => left == right,
        Op::NotEqual => left != right,
        Op::Less => left < right,
        Op::LessOrEqual => left <= right,
        Op::Greater => left > right,
        Op::GreaterOrEqual => left >= right,
        Op::AnyBit => left & right != 0,
        Op::AllBits => left & right == right,
    }
}

#[inline(always)]
fn is_touched(target: &Target, reach: Reach, cx: &mut Context<'_>) -> bool {
    cx.call.paths.iter().enumerate().any(|(item, touched)| {
        if touched
            .inode
            .is_some_and(|inode| inode.id() == Some(target.id))
        {
            return true;
        }
        let (name, watched) = (cx.names.get(cx.call, item), &*target.path);
        match (name.get(watched.len()), reach) {
            (None, _) => name == watched,
            (Some(b'/'), Reach::Tree) => name.starts_with(watched),
            (_, Reach::Tree) => watched == b"/" && name[0] == b'/',
            (_, Reach::File) => false,
        }
    })
}
