//! Labels on disk.

use std::os::unix::fs::MetadataExt;
use std::sync::{RwLock, RwLockReadGuard};
use std::{fs, io};

use lsm_modules::FileType;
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
pub struct LabelStore {
    pub attribute: &'static str,
    /// Whether a module gives labels.
    is_in_use: bool,
    /// Written while a file has a mode that the server has lent itself.
    modes: RwLock<()>,
}

impl LabelStore {
    /// The `trusted` attribute if the server may use it, which only the machine's root may.
    pub fn choose(is_in_use: bool) -> io::Result<Self> {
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
            is_in_use,
            modes: RwLock::default(),
        })
    }

    /// Whether inodes of this kind get a stored label. Linux allows `user` attributes on files and
    /// directories only.
    pub fn holds(&self, kind: FileType) -> bool {
        self.is_in_use
            && (self.attribute == TRUSTED
                || matches!(kind, FileType::Regular | FileType::Directory))
    }

    pub fn read(&self, backing: &Backing) -> io::Result<Option<Vec<u8>>> {
        let read = || backing.xattr(self.attribute.as_bytes());
        match self.with_owner_access(backing, read) {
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

    pub fn write(&self, backing: &Backing, label: &[u8]) -> io::Result<()> {
        self.set(backing, label, XattrFlags::empty())
    }

    /// Stores `label` unless one is stored already, and tells whether it did.
    pub fn keep(&self, backing: &Backing, label: &[u8]) -> io::Result<bool> {
        match self.set(backing, label, XattrFlags::CREATE) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            stored => stored.map(|()| true),
        }
    }

    pub fn remove(&self, backing: &Backing) -> io::Result<()> {
        let remove = || {
            Ok(rustix::fs::removexattr(
                backing.proc_path(),
                self.attribute,
            )?)
        };
        self.with_owner_access(backing, remove)
    }

    /// While this is held, every file has its true mode. Call nothing else of the store meanwhile.
    pub fn true_modes(&self) -> RwLockReadGuard<'_, ()> {
        self.modes.read().expect("a request panicked")
    }

    fn set(&self, backing: &Backing, label: &[u8], flags: XattrFlags) -> io::Result<()> {
        // Another user's file may be writable but not readable, and would be out of reach afterwards.
        if self.attribute == USER {
            self.with_owner_access(backing, || backing.xattr(USER.as_bytes()))?;
        }
        let path = backing.proc_path();
        let set = || Ok(rustix::fs::setxattr(&path, self.attribute, label, flags)?);
        self.with_owner_access(backing, set)
    }

    /// A file's mode guards its `user` attributes even from its owner. So that `chmod` cannot hide
    /// a label, an owner's server lends itself the access for the length of `action`.
    fn with_owner_access<T>(
        &self,
        backing: &Backing,
        action: impl Fn() -> io::Result<T>,
    ) -> io::Result<T> {
        let refusal = match action() {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) => error,
            done => return done,
        };
        if backing.metadata()?.uid() != rustix::process::geteuid().as_raw() {
            return Err(refusal);
        }
        let _lending = self.modes.write().expect("a request panicked");
        let mode = Mode::from_raw_mode(backing.metadata()?.mode());
        rustix::fs::chmod(backing.proc_path(), mode | Mode::RUSR | Mode::WUSR)?;
        let result = action();
        rustix::fs::chmod(backing.proc_path(), mode)?;
        result
    }
}
