//! The helpers that need a task or a path, with Linux's numbers, arguments and results.

use super::argument::Presence;
use super::id::{CURRENT, Id};
use super::signature::Signature;
use super::slot::Want;
use super::source::Kind;
use super::view::Call;
use crate::bpf::error::Fault;
use crate::bpf::schema::{Caller, Field, HostHelper, UNKNOWN, view_at};
use crate::{Errno, TaskDetails};

const GET_CURRENT_PID_TGID: u32 = 14;
const GET_CURRENT_UID_GID: u32 = 15;
const GET_CURRENT_COMM: u32 = 16;
const GET_CURRENT_TASK: u32 = 35;
const GET_CURRENT_CGROUP_ID: u32 = 80;
const D_PATH: u32 = 147;
const GET_CURRENT_TASK_BTF: u32 = 158;

fn has_task(signature: &Signature) -> bool {
    signature.slots[CURRENT].facts.presence != Presence::Unknown
}

pub fn describe(signature: &Signature, number: u32) -> Option<HostHelper> {
    let runs = |writes| Some(HostHelper::Runs { writes });
    let current = &signature.slots[CURRENT];
    Some(HostHelper::Gives(match number {
        GET_CURRENT_TASK | GET_CURRENT_TASK_BTF => Field::Const(match has_task(signature) {
            true => Id::new(CURRENT, Kind::Task).address(),
            false => UNKNOWN,
        }),
        GET_CURRENT_PID_TGID => current.call(Want::Pids),
        GET_CURRENT_UID_GID => current.call(Want::Ids),
        GET_CURRENT_CGROUP_ID => return runs(None),
        GET_CURRENT_COMM => return runs(Some((0, 1))),
        D_PATH => return runs(Some((1, 2))),
        _ => return None,
    }))
}

pub fn doubt(signature: &Signature, number: u32) -> Option<String> {
    let needs_task = number != D_PATH && describe(signature, number).is_some();
    if needs_task && !has_task(signature) {
        return Some(format!(
            "the current task is not known on `{}`",
            signature.name
        ));
    }
    (number == GET_CURRENT_CGROUP_ID).then(|| {
        "`bpf_get_current_cgroup_id` works only if the host gives the task's cgroup".into()
    })
}

pub fn call(
    call: Call<'_>,
    number: u32,
    caller: &mut dyn Caller,
    &[a, b, c, ..]: &[u64; 5],
) -> Result<u64, Fault> {
    match number {
        GET_CURRENT_CGROUP_ID => {
            (call.argument(CURRENT).detail(TaskDetails::cgroup_id)).ok_or(Fault::Unknown)
        }
        GET_CURRENT_COMM => {
            let size = caller.size(b)?;
            let comm = call.argument(CURRENT).comm().ok_or(Fault::Unknown)?;
            caller.write_string(a, size, comm.as_bytes()).map(|_| 0)
        }
        D_PATH => {
            let size = caller.size(c)?;
            let view = view_at(a).filter(|&(_, offset)| offset == 0);
            let view = view.and_then(|(view, _)| call.view(view));
            let path = view.ok_or(Fault::BadArgument)?.as_path()?;
            if size != 0 && path.len() >= size {
                return caller.fail(b, size, Errno::ENAMETOOLONG);
            }
            caller.write_string(b, size, path)
        }
        _ => Err(Fault::UnknownHelper),
    }
}
