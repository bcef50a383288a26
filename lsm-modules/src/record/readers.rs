//! The field names that `ausearch` and `aureport` act on.
//!
//! They do not split a line into fields. They search it for `NAME=`, so they also find one inside
//! a quoted value, or at the end of a longer name.

/// Searched for in a program's message.
#[rustfmt::skip]
const IN_MESSAGES: &[&str] = &[
    "acct", "addr", "comm", "cwd", "exe", "gid", "hostname", "img-ctx", "pid", "res", "result",
    "scontext", "ses", "subj", "tclass", "tcontext", "terminal", "uid", "vm", "vm-ctx",
];

/// Searched for only in the system's records.
#[rustfmt::skip]
const ELSEWHERE: &[&str] = &[
    "a0", "a1", "arch", "data", "exit", "key", "obj", "success", "syscall", "tty", "type",
    "uring_op",
];

/// These begin a line, or give other tools an event's outcome.
const WHOLE_NAMES: &[&str] = &["msg", "node", "success", "type"];

/// Whether the readers would take a message's field of this name for one of their own.
pub(super) fn claim_in_message(name: &str) -> bool {
    WHOLE_NAMES.contains(&name) || IN_MESSAGES.iter().any(|known| name.ends_with(known))
}

/// Whether the readers would find a field inside this value.
pub(super) fn find_field_in(value: &[u8]) -> bool {
    (value.split_inclusive(|&byte| byte == b'='))
        .filter_map(|piece| piece.strip_suffix(b"="))
        .any(|name| (IN_MESSAGES.iter().chain(ELSEWHERE)).any(|n| name.ends_with(n.as_bytes())))
}
