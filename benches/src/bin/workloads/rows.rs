//! The rows: UnixBench's operations, each with the hooks that Linux runs for it.
//!
//! A child process has no booted stack, so its hooks run in the parent. Both share one core, where
//! the order of their work does not change its sum.

use crate::dispatch::{Dispatch, StaticCalls};
use crate::sequence::{Kernel, Lookup};
use crate::system;
use anyhow::{Context, Result, ensure};
use lsm_modules::{
    Access, Arch, Family, File, OpenFlags, Protocol, Security, SockType, Socket, Syscall,
};
use std::cell::Cell;
use std::io::{self, PipeReader, PipeWriter, Read, Seek, Write};
use std::net::{Ipv4Addr, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs};

pub trait Workload {
    /// One operation. Without `CALLS`, its system calls are left out and only its hooks run.
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()>;
}

fn find_program(name: &str) -> Result<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default())
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .with_context(|| format!("`{name}` is not on the PATH"))
}

fn run_to_success(command: &mut Command) -> Result<()> {
    let status = command.status()?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}

/// Runs `true`, in a new process: an exec in this one would end the benchmark.
pub struct Execl {
    path: PathBuf,
    program: Lookup,
}

impl Execl {
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let path = find_program("true")?;
        Ok(Self {
            program: kernel.look_up(&path)?,
            path,
        })
    }
}

impl Workload for Execl {
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        if D::HOOKED {
            kernel.spawn(hooks, &kernel.task, &self.program)?;
        }
        if CALLS {
            run_to_success(&mut Command::new(&self.path))?;
        }
        Ok(())
    }
}

/// Writes 1024 bytes to a file, going back to its start after 2,000 writes.
pub struct FileWrite {
    real: fs::File,
    file: File,
    writes: Cell<u64>,
}

impl FileWrite {
    pub fn new(kernel: &Kernel, folder: &Path) -> Result<Self> {
        Ok(Self {
            real: fs::File::create(folder.join("written"))?,
            file: kernel.create(
                &StaticCalls,
                &kernel.task,
                &kernel.look_up(folder)?,
                "written",
            )?,
            writes: Cell::new(0),
        })
    }
}

impl Workload for FileWrite {
    #[inline(always)]
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        hooks.file_permission(&kernel.task, &self.file, Access::WRITE)?;
        if CALLS {
            (&self.real).write_all(&[1; 1024])?;
            self.writes.update(|writes| writes + 1);
            if self.writes.get().is_multiple_of(2000) {
                (&self.real).rewind()?;
            }
        }
        Ok(())
    }
}

/// Writes 512 bytes to a pipe and reads them back.
pub struct PipeThroughput {
    real: (PipeReader, PipeWriter),
    ends: [File; 2],
}

impl PipeThroughput {
    pub fn new(kernel: &Kernel) -> Result<Self> {
        Ok(Self {
            real: io::pipe()?,
            ends: kernel.pipe(&StaticCalls)?,
        })
    }
}

impl Workload for PipeThroughput {
    #[inline(always)]
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        hooks.file_permission(&kernel.task, &self.ends[1], Access::WRITE)?;
        if CALLS {
            (&self.real.1).write_all(&[1; 512])?;
        }
        hooks.file_permission(&kernel.task, &self.ends[0], Access::READ)?;
        if CALLS {
            (&self.real.0).read_exact(&mut [0; 512])?;
        }
        Ok(())
    }
}

/// Sends eight bytes through one pipe to `cat`, and waits for them on another.
pub struct ContextSwitching {
    echo: Child,
    real: (PipeReader, PipeWriter),
    there: [File; 2],
    back: [File; 2],
}

impl ContextSwitching {
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let (there, back) = (io::pipe()?, io::pipe()?);
        Ok(Self {
            echo: Command::new(find_program("cat")?)
                .stdin(there.0)
                .stdout(back.1)
                .spawn()?,
            real: (back.0, there.1),
            there: kernel.pipe(&StaticCalls)?,
            back: kernel.pipe(&StaticCalls)?,
        })
    }
}

impl Workload for ContextSwitching {
    #[inline(always)]
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        hooks.file_permission(&kernel.task, &self.there[1], Access::WRITE)?;
        if CALLS {
            (&self.real.1).write_all(&[1; 8])?;
        }
        hooks.file_permission(&kernel.task, &self.there[0], Access::READ)?;
        hooks.file_permission(&kernel.task, &self.back[1], Access::WRITE)?;
        hooks.file_permission(&kernel.task, &self.back[0], Access::READ)?;
        if CALLS {
            (&self.real.0).read_exact(&mut [0; 8])?;
        }
        Ok(())
    }
}

impl Drop for ContextSwitching {
    fn drop(&mut self) {
        // If this fails, `cat` still ends when its pipe closes.
        let _ = self.echo.kill().and_then(|()| self.echo.wait());
    }
}

/// Forks a child that exits, and waits for it.
pub struct ProcessCreation;

impl Workload for ProcessCreation {
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        if D::HOOKED {
            kernel.fork(hooks, &kernel.task)?;
        }
        if CALLS {
            system::fork_and_wait()?;
        }
        Ok(())
    }
}

/// Runs a script that passes a file through four filters, and removes what they wrote.
pub struct ShellScript {
    folder: PathBuf,
    script: String,
    dir: Lookup,
    input: Lookup,
    shell: Lookup,
    filters: Vec<Lookup>,
    rm: Lookup,
}

impl ShellScript {
    const FILTERS: [&str; 4] = ["sort", "od", "uniq", "wc"];

    pub fn new(kernel: &Kernel, folder: &Path) -> Result<Self> {
        let lines: Vec<_> = (0..200)
            .map(|line| format!("line {}\n", line * 37 % 101))
            .collect();
        fs::write(folder.join("input"), lines.concat())?;
        let program = |name| kernel.look_up(find_program(name)?);
        let steps = Self::FILTERS.map(|filter| format!("{filter} <input >{filter}"));
        Ok(Self {
            folder: folder.to_owned(),
            script: format!("{} && rm {}", steps.join(" && "), Self::FILTERS.join(" ")),
            dir: kernel.look_up(folder)?,
            input: kernel.look_up(folder.join("input"))?,
            shell: program("sh")?,
            filters: Self::FILTERS
                .into_iter()
                .map(program)
                .collect::<Result<_>>()?,
            rm: program("rm")?,
        })
    }

    /// The hooks of the calls that the script's text implies, with one read and write per filter.
    fn check(&self, kernel: &Kernel, hooks: &impl Dispatch) -> Result<()> {
        let shell = kernel.spawn(hooks, &kernel.task, &self.shell)?;
        let mut outputs = Vec::with_capacity(Self::FILTERS.len());
        for (name, program) in Self::FILTERS.into_iter().zip(&self.filters) {
            let input = kernel.open(hooks, &shell, &self.input, OpenFlags::RDONLY)?;
            let output = kernel.create(hooks, &shell, &self.dir, name)?;
            let filter = kernel.spawn(hooks, &shell, program)?;
            hooks.file_permission(&filter, &input, Access::READ)?;
            hooks.file_permission(&filter, &output, Access::WRITE)?;
            hooks.file_release(&filter, &input)?;
            hooks.file_release(&filter, &output)?;
            outputs.push(output);
        }
        let rm = kernel.spawn(hooks, &shell, &self.rm)?;
        outputs
            .iter()
            .try_for_each(|output| kernel.unlink(hooks, &rm, &self.dir, output))
    }
}

impl Workload for ShellScript {
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        if D::HOOKED {
            self.check(kernel, hooks)?;
        }
        if CALLS {
            run_to_success(
                Command::new("sh")
                    .args(["-c", &self.script])
                    .current_dir(&self.folder),
            )?;
        }
        Ok(())
    }
}

/// `dup`, `close`, `getpid`, `getuid` and `umask`, none of which has a hook.
pub struct SystemCallOverhead(fs::File);

impl SystemCallOverhead {
    pub fn new() -> Result<Self> {
        Ok(Self(fs::File::open("/dev/null")?))
    }
}

impl Workload for SystemCallOverhead {
    fn run<D: Dispatch, const CALLS: bool>(&self, _: &Kernel, _: &D) -> Result<()> {
        if CALLS {
            drop(self.0.try_clone()?);
            system::trivial_calls();
        }
        Ok(())
    }
}

/// Sends a datagram of 1024 bytes between two sockets of its own on loopback, and receives it.
pub struct UdpStream {
    real: [UdpSocket; 2],
    sockets: [Socket; 2],
}

impl UdpStream {
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let bind = || UdpSocket::bind((Ipv4Addr::LOCALHOST, 0));
        let real = [bind()?, bind()?];
        real[0].connect(real[1].local_addr()?)?;
        real[1].connect(real[0].local_addr()?)?;
        // A lost datagram is an error, not a wait for ever.
        real[1].set_read_timeout(Some(Duration::from_secs(5)))?;
        let socket = || -> Result<Socket> {
            let socket = Socket::new(
                Family::INET,
                SockType::DGRAM,
                Protocol::UDP,
                kernel.stack.blobs()?,
            );
            Security::socket_create(&kernel.task, &socket)?;
            Ok(socket)
        };
        Ok(Self {
            real,
            sockets: [socket()?, socket()?],
        })
    }
}

impl Workload for UdpStream {
    #[inline(always)]
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        const SIZE: usize = 1024;
        hooks.socket_sendmsg(&kernel.task, &self.sockets[0], None, SIZE)?;
        if CALLS {
            self.real[0].send(&[1; SIZE])?;
        }
        hooks.socket_recvmsg(&kernel.task, &self.sockets[1], SIZE)?;
        if CALLS {
            self.real[1].recv(&mut [0; SIZE])?;
        }
        Ok(())
    }
}

/// Copies a byte from `/dev/zero` to `/dev/null`, with each call put to the audit rules.
pub struct AuditedBytes {
    real: [fs::File; 2],
    files: [File; 2],
}

impl AuditedBytes {
    pub fn new(kernel: &Kernel) -> Result<Self> {
        let (zero, null) = ("/dev/zero", "/dev/null");
        Ok(Self {
            real: [
                fs::File::open(zero)?,
                fs::File::options().write(true).open(null)?,
            ],
            files: [
                kernel.open_path(zero, OpenFlags::RDONLY)?,
                kernel.open_path(null, OpenFlags::WRONLY)?,
            ],
        })
    }
}

impl Workload for AuditedBytes {
    #[inline(always)]
    fn run<D: Dispatch, const CALLS: bool>(&self, kernel: &Kernel, hooks: &D) -> Result<()> {
        let exit = |number: libc::c_long, descriptor| {
            let call = Syscall::new(
                kernel.stack,
                Arch::NATIVE,
                number as u32,
                [descriptor, 0, 1, 0],
                Ok(1),
            );
            hooks.syscall_exit(&kernel.task, &call)
        };
        let mut byte = [0];
        hooks.file_permission(&kernel.task, &self.files[0], Access::READ)?;
        if CALLS {
            (&self.real[0]).read_exact(&mut byte)?;
        }
        exit(libc::SYS_read, 0)?;
        hooks.file_permission(&kernel.task, &self.files[1], Access::WRITE)?;
        if CALLS {
            (&self.real[1]).write_all(&byte)?;
        }
        Ok(exit(libc::SYS_write, 1)?)
    }
}
