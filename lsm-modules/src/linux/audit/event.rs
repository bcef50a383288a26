//! The records of a finished call, with Linux's fields in Linux's order.

use std::fmt;

use super::filter::{Filter, Labels};
use crate::record::{Body, RecordType, Sender};
use crate::{Dev, PathRole, Stat, Syscall, Task, TouchedPath};

/// Linux's `MAX_EXECVE_AUDIT_LEN`: the standard readers cut off lines not much longer.
const EXECVE_BYTES: usize = 7500;
/// The most of one argument that fits a record, in hex and with its name.
const ARGUMENT_BYTES: usize = (EXECVE_BYTES - 100) / 2;

pub(super) type Records = Vec<(RecordType, Body)>;

/// The records that the exclude list lets through. `keys` is as [`Filter::decide`] gives it.
pub(super) fn records(filter: &Filter, task: &Task, call: &Syscall<'_>, keys: &str) -> Records {
    let paths: Vec<_> = filter.visible(call).collect();
    let mut records = vec![(RecordType::SYSCALL, syscall(task, call, paths.len(), keys))];
    if !call.argv.is_empty() {
        records.extend(
            execve(call.argv)
                .into_iter()
                .map(|body| (RecordType::EXECVE, body)),
        );
    }
    let mut add = |kind, write: &dyn Fn(&mut Body) -> &mut Body| {
        let mut body = Body::new();
        write(&mut body);
        records.push((kind, body));
    };
    if let Some(flags) = call.open_how {
        add(RecordType::OPENAT2, &|body| {
            body.field("oflag", format_args!("0{:o}", flags.bits()))
        });
    }
    if let Some(address) = call.sockaddr {
        add(RecordType::SOCKADDR, &|body| {
            body.hex("saddr", address.as_bytes())
        });
    }
    if let Some(cwd) = call.cwd.filter(|_| !paths.is_empty()) {
        add(RecordType::CWD, &|body| body.untrusted("cwd", cwd));
    }
    for (item, touched) in paths.iter().enumerate() {
        records.push((RecordType::PATH, path(item, touched, call.stack)));
    }

    let kept = |kind| !filter.drops(Some(task), kind, call.stack);
    records.retain(|(kind, _)| kept(*kind));
    if !records.is_empty() && kept(RecordType::EOE) {
        records.push((RecordType::EOE, Body::new()));
    }
    records
}

fn syscall(task: &Task, call: &Syscall<'_>, items: usize, keys: &str) -> Body {
    let (cred, mut body) = (&task.cred, Body::new());
    body.field("arch", format_args!("{:x}", call.arch.code()))
        .field("syscall", call.number);
    if task.personality != 0 {
        body.field("per", format_args!("{:x}", task.personality));
    }
    body.field("success", if call.result.is_ok() { "yes" } else { "no" })
        .field("exit", call.exit());
    for (name, argument) in ["a0", "a1", "a2", "a3"].iter().zip(call.args) {
        body.field(name, format_args!("{argument:x}"));
    }
    body.field("items", items)
        .field("ppid", task.ppid)
        .field("pid", task.tgid)
        .field("auid", task.loginuid)
        .field("uid", cred.uid)
        .field("gid", cred.gid)
        .field("euid", cred.euid)
        .field("suid", cred.suid)
        .field("fsuid", cred.fsuid)
        .field("egid", cred.egid)
        .field("sgid", cred.sgid)
        .field("fsgid", cred.fsgid)
        .field(
            "tty",
            task.tty
                .as_deref()
                .filter(|tty| !tty.is_empty())
                .unwrap_or("(none)"),
        )
        .field("ses", session(task))
        .untrusted("comm", task.comm.as_bytes());
    text_or_null(
        &mut body,
        "exe",
        task.exe.as_ref().map_or(&[], |exe| &exe.path),
    );
    if let Some(context) = call.stack.subject(task) {
        body.field("subj", context);
    }
    text_or_null(&mut body, "key", keys.as_bytes());
    body
}

fn path(item: usize, touched: &TouchedPath<'_>, labels: &dyn Labels) -> Body {
    let mut body = Body::new();
    text_or_null(body.field("item", item), "name", touched.path);
    if let Some(stat) = touched.stat() {
        // Readers take the owner only from a record that has every field before it.
        let (ino, dev) = stat.id.map_or((0, Dev(0)), |id| (id.ino, id.dev));
        let rdev = Some(stat.rdev).filter(|&rdev| rdev != Stat::UNKNOWN_RDEV);
        body.field("inode", ino)
            .field("dev", device(dev))
            .field("mode", format_args!("0{:o}", stat.mode.0))
            .field("ouid", stat.uid)
            .field("ogid", stat.gid)
            .field("rdev", device(rdev.unwrap_or_default()));
        if let Some(context) = labels.found(item, touched) {
            body.field("obj", context);
        }
    }
    let role = match touched.role {
        PathRole::Normal => "NORMAL",
        PathRole::Parent => "PARENT",
        PathRole::Create => "CREATE",
        PathRole::Delete => "DELETE",
        PathRole::Unknown => "UNKNOWN",
    };
    body.field("nametype", role);
    body
}

/// As many records as the arguments need. A long argument goes in hex pieces: `a1_len=`, `a1[0]=`.
fn execve(argv: &[Vec<u8>]) -> Vec<Body> {
    let (mut full, mut body) = (Vec::new(), Body::new());
    body.field("argc", argv.len());
    let mut make_room = |body: &mut Body, bytes: &[u8]| {
        if body.len() + 2 * bytes.len() + 64 > EXECVE_BYTES {
            full.push(std::mem::take(body));
        }
    };
    for (index, argument) in argv.iter().enumerate() {
        if argument.len() <= ARGUMENT_BYTES {
            make_room(&mut body, argument);
            body.untrusted(format_args!("a{index}"), argument);
            continue;
        }
        for (number, piece) in argument.chunks(ARGUMENT_BYTES).enumerate() {
            make_room(&mut body, piece);
            if number == 0 {
                body.field(format_args!("a{index}_len"), 2 * argument.len());
            }
            body.hex(format_args!("a{index}[{number}]"), piece);
        }
    }
    full.push(body);
    full
}

/// A program's message. Its text keeps its own fields if it can do no harm, and is else in hex.
pub(super) fn user_message(task: &Task, labels: &dyn Labels, text: &[u8]) -> Body {
    let mut body = Body::new();
    body.sender(task.ids());
    if let Some(context) = labels.subject(task) {
        body.field("subj", context);
    }
    let harmless = |text: &&str| text.chars().all(|c| matches!(c, ' '..='~') && c != '\'');
    match str::from_utf8(text).ok().filter(harmless) {
        Some(text) => body.text(format_args!(" msg='{text}'")),
        None => body.hex("msg", text),
    };
    body
}

pub(super) fn session(task: &Task) -> u32 {
    task.session.unwrap_or(u32::MAX)
}

pub(super) fn text_or_null(body: &mut Body, name: &str, value: &[u8]) {
    match value {
        [] => body.field(name, "(null)"),
        _ => body.untrusted(name, value),
    };
}

fn device(dev: Dev) -> impl fmt::Display {
    fmt::from_fn(move |f| write!(f, "{:02x}:{:02x}", dev.major(), dev.minor()))
}
