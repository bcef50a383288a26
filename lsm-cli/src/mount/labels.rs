//! Labels on disk.

use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use lsm_modules::{FileType, Inode, Security};
use rustix::fs::{Mode, XattrFlags};
use rustix::io::Errno;
use rustix::thread::CapabilitySet;

use super::source::Backing;

const TRUSTED: &str = "trusted.lsm.label";
const USER: &str = "user.lsm.label";

/// Whether clients are kept from the attribute `name`. Both are, so that a client of one kind of
/// mount cannot plant a label for the other.
pub fn is_reserved(name: &[u8]) -> bool {
    name == TRUSTED.as_bytes() || name == USER.as_bytes()
}

/// The extended attribute that holds labels.
#[derive(Clone, Copy)]
pub struct LabelStore {
    pub attribute: &'static str,
}

impl LabelStore {
    /// The `trusted` attribute if the server may use it, which only the machine's root may.
    pub fn choose() -> io::Result<Self> {
        let is_admin = rustix::thread::capabilities(None)?
            .effective
            .contains(CapabilitySet::SYS_ADMIN);
        // A kernel without user namespaces has no such file.
        let in_first_namespace = fs::read_to_string("/proc/self/uid_map").map_or(true, |map| {
            map.split_whitespace().eq(["0", "0", "4294967295"])
        });
        Ok(Self {
            attribute: if is_admin && in_first_namespace {
                TRUSTED
            } else {
                USER
            },
        })
    }

    pub fn read(self, backing: &Backing) -> io::Result<Option<Vec<u8>>> {
        let read = || backing.xattr(self.attribute.as_bytes());
        match with_owner_access(backing, read) {
            // Another user's file. Anyone may list its attributes, and the path must not stand in
            // for a label that is there.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) => {
                let names = backing.xattr_names()?;
                let mut names = names.split(|&byte| byte == 0);
                if names.any(|name| name == self.attribute.as_bytes()) {
                    Err(error)
                } else {
                    Ok(None)
                }
            }
            Err(error) if Errno::from_io_error(&error) == Some(Errno::OPNOTSUPP) => Ok(None),
            label => label,
        }
    }

    pub fn write(self, backing: &Backing, label: &[u8]) -> io::Result<()> {
        with_owner_access(backing, || {
            Ok(rustix::fs::setxattr(
                backing.proc_path(),
                self.attribute,
                label,
                XattrFlags::empty(),
            )?)
        })
    }

    /// Stores the label that `inode` has, unless one is stored already or no module gives any.
    /// Tells whether it did.
    pub fn keep(self, backing: &Backing, inode: &Inode) -> io::Result<bool> {
        match Security::inode_getsecctx(inode) {
            Some(label) if self.fits(inode) && self.read(backing)?.is_none() => {
                self.write(backing, label.as_bytes()).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    pub fn remove(self, backing: &Backing) -> io::Result<()> {
        with_owner_access(backing, || {
            Ok(rustix::fs::removexattr(
                backing.proc_path(),
                self.attribute,
            )?)
        })
    }

    /// Linux allows `user` attributes on files and directories only.
    fn fits(self, inode: &Inode) -> bool {
        self.attribute == TRUSTED
            || matches!(inode.file_type(), FileType::Regular | FileType::Directory)
    }
}

/// A file's mode guards its `user` attributes even from its owner. So that `chmod` cannot hide a
/// label, an owner's server lends itself the access for the length of `action`.
fn with_owner_access<T>(backing: &Backing, action: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let refusal = match action() {
        Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) => error,
        done => return done,
    };
    let metadata = backing.metadata()?;
    if metadata.uid() != rustix::process::geteuid().as_raw() {
        return Err(refusal);
    }
    let mode = Mode::from_raw_mode(metadata.mode());
    rustix::fs::chmod(backing.proc_path(), mode | Mode::RUSR | Mode::WUSR)?;
    let result = action();
    rustix::fs::chmod(backing.proc_path(), mode)?;
    result
}
