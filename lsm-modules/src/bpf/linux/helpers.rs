//! The helpers that need a task or a path, with Linux's numbers, arguments and results.

use super::arg::Arg;
use super::signature::Signature;
use super::structs::{PID_TGID, UID_GID};
use super::view::{CURRENT_TASK, View};
use crate::Errno;
use crate::bpf::engine::error::Fault;
use crate::bpf::engine::schema::{Caller, Field, HostHelper, view_at};

const GET_CURRENT_PID_TGID: u32 = 14;
const GET_CURRENT_UID_GID: u32 = 15;
const GET_CURRENT_COMM: u32 = 16;
const GET_CURRENT_TASK: u32 = 35;
const D_PATH: u32 = 147;
const GET_CURRENT_TASK_BTF: u32 = 158;

pub fn describe(signature: &Signature, number: u32) -> Option<HostHelper> {
    let writes = |buffer, size| {
        Some(HostHelper::Runs {
            writes: Some((buffer, size)),
        })
    };
    Some(HostHelper::Gives(match number {
        GET_CURRENT_TASK | GET_CURRENT_TASK_BTF if signature.has_task => Field::Const(CURRENT_TASK),
        GET_CURRENT_TASK | GET_CURRENT_TASK_BTF => Field::Const(0),
        GET_CURRENT_PID_TGID | GET_CURRENT_UID_GID if !signature.has_task => {
            Field::Const(-i64::from(Errno::EINVAL.get()) as u64)
        }
        GET_CURRENT_PID_TGID => Field::call(PID_TGID, 0, 0),
        GET_CURRENT_UID_GID => Field::call(UID_GID, 0, 0),
        GET_CURRENT_COMM => return writes(0, 1),
        D_PATH => return writes(1, 2),
        _ => return None,
    }))
}

pub fn call(
    signature: &Signature,
    args: &[Arg<'_>],
    number: u32,
    caller: &mut dyn Caller,
    &[a, b, c, ..]: &[u64; 5],
) -> Result<u64, Fault> {
    match number {
        GET_CURRENT_COMM => {
            let size = caller.size(b)?;
            match args[0].task {
                Some(task) => caller
                    .write_string(a, size, task.comm.as_bytes())
                    .map(|_| 0),
                None => caller.fail(a, size, Errno::EINVAL),
            }
        }
        D_PATH => {
            let size = caller.size(c)?;
            let view = view_at(a).filter(|&(_, offset)| offset == 0);
            let path = view.and_then(|(view, _)| View::new(signature, args, view)?.as_path());
            let path = path.ok_or(Fault::BadArgument)?;
            if size != 0 && path.len() >= size {
                return caller.fail(b, size, Errno::ENAMETOOLONG);
            }
            caller.write_string(b, size, path)
        }
        _ => Err(Fault::UnknownHelper),
    }
}
