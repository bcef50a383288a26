//! An event put back together from its records.

use lsm_core::{Blobs, Stack};

use super::line::Fields;
use super::links::{Sighting, absolute};
use crate::linux::audit::filter::{Filter, KnownLabels, Search};
use crate::record::RecordType;
use crate::{
    Arch, Cred, Dev, Errno, Exe, FileId, FileType, Gid, Inode, Mode, OpenFlags, PathRole, Pid,
    Security, Snapshot, SockAddr, Stat, Syscall, Task, TouchedPath, Uid,
};

#[derive(Default)]
pub(super) struct Event {
    call: Option<Call>,
    /// From the `SYSCALL` record, or else from the first record.
    task: Option<Task>,
    labels: KnownLabels,
    cwd: Vec<u8>,
    paths: Vec<LoggedPath>,
    sockaddr: Option<Box<SockAddr>>,
    open_how: Option<OpenFlags>,
    kinds: Vec<RecordType>,
    /// The keys that the log's writer gave it.
    pub(super) logged_keys: String,
}

struct LoggedPath {
    name: Vec<u8>,
    inode: Option<Inode>,
    /// In place of the attributes of `inode`, which cannot be of no kind.
    blank: Option<Snapshot>,
    is_parent: bool,
    is_deleted: bool,
}

struct Call {
    arch: Arch,
    number: u32,
    args: [u64; 4],
    /// How many `PATH` records the call had.
    items: usize,
    result: Result<u64, Errno>,
}

/// What the rules make of an event.
#[derive(PartialEq, Eq)]
pub(super) enum Outcome<'a> {
    Dropped,
    /// The call is recorded, with these keys.
    Call(&'a str),
    /// Only records that need no rule are left.
    Other,
}

impl Event {
    pub(super) fn add(&mut self, kind: RecordType, fields: &Fields<'_>) -> Result<(), String> {
        match kind {
            RecordType::EOE => return Ok(()),
            RecordType::SYSCALL => {
                // The last of the fields that rules test: a record without it was cut short.
                fields.get("exe").ok_or("the record has no exe")?;
                self.set_task(fields)?;
                self.call = Some(call(fields)?);
                let keys = fields.bytes("key").unwrap_or_default();
                self.logged_keys = String::from_utf8_lossy(&keys).into();
            }
            RecordType::CWD => self.cwd = fields.bytes("cwd")?,
            RecordType::PATH => {
                self.paths.push(path(fields)?);
                self.labels.objects.push(fields.get("obj").map(Into::into));
            }
            RecordType::SOCKADDR => {
                let address = SockAddr::from_bytes(&fields.bytes("saddr")?);
                self.sockaddr = address.ok().map(Box::new);
            }
            RecordType::OPENAT2 => {
                self.open_how = fields.number("oflag", 8)?.map(OpenFlags::from_bits)
            }
            // Other types use these names in ways of their own, so one that does not fit is no fault.
            _ if self.task.is_none() => drop(self.set_task(fields)),
            _ => {}
        }
        if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
        }
        Ok(())
    }

    fn set_task(&mut self, fields: &Fields<'_>) -> Result<(), String> {
        let id = |name| Ok::<_, String>(fields.number(name, 10)?.unwrap_or(u32::MAX));
        let mut cred = Cred::new(Uid(id("uid")?), Gid(id("gid")?));
        (cred.euid, cred.egid) = (Uid(id("euid")?), Gid(id("egid")?));
        (cred.suid, cred.sgid) = (Uid(id("suid")?), Gid(id("sgid")?));
        (cred.fsuid, cred.fsgid) = (Uid(id("fsuid")?), Gid(id("fsgid")?));
        let mut task = Task::new(Pid(id("pid")?), cred, Blobs::empty());
        task.ppid = Pid(id("ppid")?);
        task.loginuid = Uid(id("auid")?);
        task.session = Some(id("ses")?);
        task.personality = fields.number("per", 16)?.unwrap_or(0);
        task.exe = Some(Exe::new(fields.bytes("exe")?, None));
        self.task = Some(task);
        self.labels.subject = (fields.get("subj").or(fields.get("scontext"))).map(Into::into);
        Ok(())
    }

    /// `renamed` gives one of the paths another name.
    pub(super) fn judge<'a>(
        &'a self,
        filter: &'a Filter,
        stack: &Stack<Security>,
        renamed: Option<(usize, &[u8])>,
    ) -> Outcome<'a> {
        let kept = (self.kinds.iter().copied())
            .filter(|&kind| !filter.drops(self.task.as_ref(), kind, &self.labels));
        let (details, others): (Vec<_>, Vec<_>) = kept.partition(|&kind| is_detail(kind));
        match self.decide(filter, stack, renamed, !others.is_empty()) {
            Some(keys) if !details.is_empty() => Outcome::Call(keys),
            _ if !others.is_empty() => Outcome::Other,
            _ => Outcome::Dropped,
        }
    }

    /// Whether the call touched a file whose place the log does not give.
    pub(super) fn has_unknown_path(&self) -> bool {
        self.call.as_ref().is_some_and(|call| {
            let is_unknown = |path: &LoggedPath| match self.name(call, path) {
                [] => path.inode.is_some() && path.blank.is_none(),
                name => !self.can_place(call, name),
            };
            self.paths.len() < call.items || self.paths.iter().any(is_unknown)
        })
    }

    /// The files that the call found.
    pub(super) fn files<'a>(&'a self) -> Vec<Sighting<'a>> {
        let sighting = |(item, path): (usize, &'a LoggedPath)| {
            let (call, inode) = (self.call.as_ref()?, path.inode.as_ref()?);
            let name = self.name(call, path);
            let given = self.can_place(call, name).then_some([&self.cwd[..], name]);
            Some(Sighting {
                item,
                name: given.map(|[cwd, name]| absolute(cwd, name)),
                given,
                id: inode.id()?,
                is_symlink: inode.file_type() == FileType::Symlink,
                is_removed: path.is_deleted && call.result.is_ok(),
            })
        };
        self.paths.iter().enumerate().filter_map(sighting).collect()
    }

    fn can_place(&self, call: &Call, name: &[u8]) -> bool {
        let has_start = || call.starts_at_cwd() && self.cwd.starts_with(b"/");
        name.starts_with(b"/") || (!name.is_empty() && has_start())
    }

    /// Linux names a parent by the working directory even if the name began at a descriptor.
    fn name<'a>(&self, call: &Call, path: &'a LoggedPath) -> &'a [u8] {
        match path.is_parent && path.name == self.cwd && !call.starts_at_cwd() {
            true => &[],
            false => &path.name,
        }
    }

    fn decide<'a>(
        &'a self,
        filter: &'a Filter,
        stack: &Stack<Security>,
        renamed: Option<(usize, &[u8])>,
        auditable: bool,
    ) -> Option<&'a str> {
        let (task, logged) = (self.task.as_ref()?, self.call.as_ref()?);
        let paths: Vec<_> = (self.paths.iter().enumerate())
            .map(|(item, path)| {
                let name = match renamed {
                    Some((which, name)) if which == item => name,
                    _ => self.name(logged, path),
                };
                TouchedPath {
                    before: path.blank.as_ref(),
                    ..TouchedPath::new(name, path.inode.as_ref(), PathRole::Unknown)
                }
            })
            .collect();
        let mut call = Syscall::new(
            stack,
            logged.arch,
            logged.number,
            logged.args,
            logged.result,
        );
        call.paths = &paths;
        call.cwd = Some(&self.cwd[..]).filter(|_| logged.starts_at_cwd());
        call.sockaddr = self.sockaddr.as_deref();
        call.open_how = self.open_how;
        let (call, logged) = (&call, Some(&self.labels));
        filter.decide(
            &Search { task, call, logged },
            |_| auditable,
            |_| None,
            || (),
        )
    }
}

/// Whether Linux writes this type only as part of a call that is recorded for another reason.
fn is_detail(kind: RecordType) -> bool {
    matches!(
        kind.number(),
        1300..=1304 | 1306..=1318 | 1321..=1323 | 1327 | 1330 | 1332 | 1333 | 1337
    )
}

impl Call {
    /// False if relative names start at a directory descriptor, which a log does not explain.
    fn starts_at_cwd(&self) -> bool {
        let name = self.arch.call_name(self.number as usize);
        let descriptors: &[usize] = match name.unwrap_or_default() {
            "symlinkat" => &[1],
            "linkat" | "move_mount" | "renameat" | "renameat2" => &[0, 2],
            "fanotify_mark" => &[3],
            "fspick" | "mount_setattr" | "open_tree" | "open_tree_attr" => &[0],
            "creat" | "lstat" | "stat" | "oldstat" | "oldlstat" => &[],
            "statx" | "fstatat64" | "file_getattr" | "file_setattr" => &[0],
            name if name.ends_with("at") || name.ends_with("at2") => &[0],
            _ => &[],
        };
        (descriptors.iter()).all(|&index| self.args[index] as i32 == libc::AT_FDCWD)
    }
}

fn call(fields: &Fields<'_>) -> Result<Call, String> {
    let exit = fields.signed("exit")?.unwrap_or(0);
    let result = match fields.get("success") {
        // A call that never returned has neither field.
        Some("yes") | None => Ok(exit.cast_unsigned()),
        Some("no") => Err(
            (i32::try_from(exit.wrapping_neg()).ok().and_then(Errno::new))
                .ok_or_else(|| format!("the call failed, but exit={exit} is not an error"))?,
        ),
        Some(_) => return Err("success is neither yes nor no".into()),
    };
    let argument = |name| fields.required(name, 16);
    Ok(Call {
        arch: Arch::from_code(fields.required("arch", 16)?)
            .ok_or("the architecture is not x86_64, i386, aarch64 or arm")?,
        number: fields
            .signed("syscall")?
            .ok_or("the record has no syscall")? as u32,
        args: [
            argument("a0")?,
            argument("a1")?,
            argument("a2")?,
            argument("a3")?,
        ],
        items: fields.number("items", 10)?.unwrap_or(0),
        result,
    })
}

fn path(fields: &Fields<'_>) -> Result<LoggedPath, String> {
    let (mut name, mut inode) = (fields.bytes("name")?, inode(fields)?);
    // Only Linux writes `cap_fp`. Its watches go by inode, so none holds a name without one, and it
    // tests that name's owner as root, its device as 0 and its number as -1.
    let blank = (inode.is_none() && fields.get("cap_fp").is_some()).then(|| {
        let mut stat = Stat::new(Mode(0), Uid::ROOT, Gid(0));
        (name, inode) = (Vec::new(), Some(Inode::new(&stat, Blobs::empty())));
        let (dev, ino) = (Dev(0), u64::MAX);
        stat.id = Some(FileId { dev, ino });
        Snapshot { stat, label: None }
    });
    Ok(LoggedPath {
        name,
        inode,
        blank,
        is_parent: fields.get("nametype") == Some("PARENT"),
        is_deleted: fields.get("nametype") == Some("DELETE"),
    })
}

fn inode(fields: &Fields<'_>) -> Result<Option<Inode>, String> {
    let Some(ino) = fields.number("inode", 10)? else {
        return Ok(None);
    };
    let mut stat = Stat::new(
        Mode(fields.required("mode", 8)?),
        Uid(fields.required("ouid", 10)?),
        Gid(fields.required("ogid", 10)?),
    );
    // The audit module writes 0 for a number that its host does not know.
    let dev = fields.device("dev")?.filter(|_| ino != 0);
    stat.id = dev.map(|dev| FileId { dev, ino });
    stat.rdev = fields.device("rdev")?.unwrap_or(stat.rdev);
    Ok(Some(Inode::new(&stat, Blobs::empty())))
}
