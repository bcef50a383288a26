//! Checks on tasks: capabilities, signals, fork and exec.

use super::blobs::blob;
use super::classes::{self, Class, file, process, process2};
use super::{Selinux, files};
use crate::selinux::policy::PolicyCapability;
use crate::selinux::server::{About, Object, SidIndex};
use crate::{Binprm, Cap, Errno, FileType, Signal, Task};

impl Selinux {
    #[inline]
    pub(super) fn check_capability(&self, task: &Task, cap: Cap) -> Result<(), Errno> {
        let sid = self.task(task)?;
        self.server
            .permit(sid, sid, classes::capability(cap), move || {
                About::new(task, Object::Capability(cap.get()))
            })
    }

    /// Whether the task holds `cap`, and the policy lets it use it.
    pub(super) fn has_capability(&self, task: &Task, cap: Cap) -> bool {
        task.cred.cap_effective.has(cap) && self.check_capability(task, cap).is_ok()
    }

    #[inline]
    fn check_process(&self, task: &Task, target: SidIndex, bits: u32) -> Result<(), Errno> {
        let about = move || About::new(task, Object::Unnamed);
        self.server.permit(
            self.task(task)?,
            target,
            Class::process.request(bits),
            about,
        )
    }

    #[inline]
    pub(super) fn check_fork(&self, task: &Task, child: &Task) -> Result<(), Errno> {
        let sid = self.task(task)?;
        self.check_process(task, sid, process::FORK)?;
        blob(self.tasks, &child.blobs).map(|label| label.set(sid))
    }

    #[inline]
    pub(super) fn check_signal(
        &self,
        task: &Task,
        target: &Task,
        signal: Signal,
    ) -> Result<(), Errno> {
        let bit = match signal.0.cast_signed() {
            0 => process::SIGNULL,
            libc::SIGCHLD => process::SIGCHLD,
            libc::SIGKILL => process::SIGKILL,
            libc::SIGSTOP => process::SIGSTOP,
            _ => process::SIGNAL,
        };
        self.check_process(task, self.task(target)?, bit)
    }

    pub(super) fn check_exec(&self, task: &Task, bprm: &mut Binprm) -> Result<(), Errno> {
        self.check_programs_are_open(bprm)?;
        // As in Linux, the script decides the domain, and never its interpreter.
        let (old, program) = (self.task(task)?, self.inode(&bprm.file.inode)?);
        let mut new = self
            .server
            .new_sid(task, [old, program], Class::process.index(), None)?;
        if new != old && !self.may_change_domain(task, bprm, old, new) {
            new = old;
        }

        let about = || files::about(task, &bprm.file);
        if new == old {
            self.server.permit(
                old,
                program,
                Class::file.request(file::EXECUTE_NO_TRANS),
                about,
            )?;
        } else {
            self.server
                .permit(old, new, Class::process.request(process::TRANSITION), about)?;
            self.server
                .permit(new, program, Class::file.request(file::ENTRYPOINT), about)?;
            bprm.secure_exec |= self.check_process(task, new, process::NOATSECURE).is_err();
        }
        blob(self.execs, &bprm.blobs).map(|label| label.set(new))
    }

    /// The host may have named an interpreter since [`check_exec`](Self::check_exec).
    pub(super) fn recheck_exec(&self, bprm: &Binprm) -> Result<(), Errno> {
        self.exec(bprm)?;
        self.check_programs_are_open(bprm)
    }

    /// The checks of an exec add to those of `file_open`, and are for the class `file` alone.
    fn check_programs_are_open(&self, bprm: &Binprm) -> Result<(), Errno> {
        let interpreters = bprm.interpreters.iter().map(|next| &next.file);
        for program in std::iter::once(&bprm.file).chain(interpreters) {
            blob(self.files, &program.blobs)?.opener()?;
            if program.inode.file_type() != FileType::Regular {
                return Err(Errno::EACCES);
            }
        }
        Ok(())
    }

    /// Under `no_new_privs` or `nosuid`, a change needs the policy's leave or a bounded domain.
    fn may_change_domain(&self, task: &Task, bprm: &Binprm, old: SidIndex, new: SidIndex) -> bool {
        let nnp = if task.no_new_privs {
            process2::NNP_TRANSITION
        } else {
            0
        };
        let nosuid = if bprm.nosuid {
            process2::NOSUID_TRANSITION
        } else {
            0
        };
        let request = Class::process2.request(nnp | nosuid);
        let about = || About::new(task, Object::Unnamed);
        request.bits == 0
            || (self.server.has(PolicyCapability::NnpNosuidTransition)
                && self.server.permit(old, new, request, about).is_ok())
            || self.server.is_bounded_by(new, old)
    }

    /// An exec that was never checked leaves the task with no label.
    #[inline]
    pub(super) fn commit_exec(&self, task: &Task, bprm: &Binprm) {
        if let Some(label) = self.tasks.try_get(&task.blobs) {
            label.set(self.exec(bprm).unwrap_or(SidIndex::NONE));
        }
    }

    #[inline]
    fn exec(&self, bprm: &Binprm) -> Result<SidIndex, Errno> {
        blob(self.execs, &bprm.blobs)?.sid()
    }
}
