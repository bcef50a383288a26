//! Opening a program to run it.

use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use lsm_modules::{Access, Binprm, Errno, File, Security};
use rustix::fs::OFlags;

use crate::mount::disk::source::Backing;
use crate::mount::inodes::tree::Object;
use crate::mount::requests::request::Op;

/// The path that a caller gave to `execve`, as its memory has it now.
pub(super) struct ProgramName {
    given: Vec<u8>,
    /// Where that leads in SOURCE, if no symbolic link lies on the way.
    leads_to: PathBuf,
}

fn path(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

impl ProgramName {
    /// Another thread may have written it since the kernel read it. So it counts only if it spells
    /// out the program's path, and is therefore a name by which the caller could have run that.
    fn of(self, program: &Object) -> Option<Vec<u8>> {
        let is_absolute = self.given.starts_with(b"/");
        (self.leads_to == path(program.path.clone())).then(|| match is_absolute {
            true => program.path.clone(),
            false => self.given,
        })
    }
}

impl Op {
    /// Only BPF programs read it. Call it with no claim held.
    pub(super) fn program_name(&self) -> Option<ProgramName> {
        let thread = (self.thread.as_ref()).filter(|_| self.server.modules.has_programs)?;
        let waiting = self.waiting().filter(|it| it.number == libc::SYS_execve)?;
        let given = thread.path_at(waiting.args[0])?;
        let start = thread.link(if given.starts_with(b"/") {
            "root"
        } else {
            "cwd"
        })?;
        let whole = path([&start[..], &given].join(&b'/'));
        let inside = whole.strip_prefix(&self.server.kernel().mountpoint).ok()?;
        let leads_to = Path::new("/").join(inside);
        Some(ProgramName { given, leads_to })
    }

    /// Checks the exec of `file`, and gives it back for its release if that fails.
    pub(super) fn open_program(
        &self,
        object: &Object,
        file: File,
        name: Option<ProgramName>,
    ) -> io::Result<(File, io::Result<Backing>)> {
        let blobs = self.server.modules.stack.blobs();
        let mut bprm = Binprm::new(&self.task, file, blobs.map_err(io::Error::other)?);
        bprm.filename = name.and_then(|name| name.of(object)).unwrap_or_default();
        bprm.nosuid = true;
        let checked = self.check_exec(&mut bprm).map_err(io::Error::from);
        // As the server: running a program takes no permission to read it.
        let backing = checked.and_then(|()| object.backing.reopen(OFlags::RDONLY));
        Ok((bprm.file, backing))
    }

    fn check_exec(&self, bprm: &mut Binprm) -> Result<(), Errno> {
        Security::bprm_creds_for_exec(&self.task, bprm)?;
        Security::file_permission(&self.task, &bprm.file, Access::READ)?;
        Security::bprm_check_security(&self.task, bprm)
    }
}
