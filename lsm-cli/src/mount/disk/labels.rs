//! Labels on disk.
//!
//! A file's mode guards its `user` attributes even from its owner. The server never lends itself a
//! mode to get past that: a kill would leave it, and changing it back can drop a set-group-id bit.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::{fs, io};

use lsm_modules::FileType;
use rustix::fs::{Mode, XattrFlags};
use rustix::io::Errno;
use rustix::thread::CapabilitySet;

use super::hidden::Hidden;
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
    pub hidden: Hidden,
    /// Whether a module gives labels.
    is_in_use: bool,
    /// Whether the server needs a file's permission to read its label.
    obeys_modes: bool,
}

impl LabelStore {
    /// The `trusted` attribute if the server may use it, which only the machine's root may.
    pub fn choose(is_in_use: bool) -> io::Result<Self> {
        let caps = rustix::thread::capabilities(None)?.effective;
        // A kernel without user namespaces has no such file.
        let in_first_namespace = fs::read_to_string("/proc/self/uid_map").map_or(true, |map| {
            map.split_whitespace().eq(["0", "0", "4294967295"])
        });
        let is_trusted = caps.contains(CapabilitySet::SYS_ADMIN) && in_first_namespace;
        let overrides = CapabilitySet::DAC_OVERRIDE | CapabilitySet::DAC_READ_SEARCH;
        Ok(Self {
            attribute: if is_trusted { TRUSTED } else { USER },
            hidden: Hidden::default(),
            is_in_use,
            obeys_modes: !is_trusted && !caps.intersects(overrides),
        })
    }

    /// Whether inodes of this kind get a stored label. Linux allows `user` attributes on files and
    /// directories only.
    pub fn holds(&self, kind: FileType) -> bool {
        self.is_in_use
            && (self.attribute == TRUSTED
                || matches!(kind, FileType::Regular | FileType::Directory))
    }

    /// Whether a label on this inode would be out of the server's reach if it had `mode`.
    pub fn would_hide(&self, inode: &Metadata, mode: Mode) -> bool {
        self.obeys_modes
            && inode.uid() == rustix::process::geteuid().as_raw()
            && !mode.contains(Mode::RUSR)
    }

    pub fn read(&self, backing: &Backing) -> io::Result<Option<Vec<u8>>> {
        match backing.xattr(self.attribute.as_bytes()) {
            // Anyone may list its attributes, and the path must not stand in for a label that is there.
            Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) => {
                let names = backing.xattr_names()?;
                let mut names = names.split(|&byte| byte == 0);
                if names.any(|name| name == self.attribute.as_bytes()) {
                    self.hidden.label(backing).map(Some).ok_or(error)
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

    /// Stores the label of an inode that has just been made, and that nobody can reach yet. So it
    /// can have another mode meanwhile. On an error it must be removed.
    pub fn write_first(&self, backing: &Backing, label: &[u8]) -> io::Result<()> {
        let refusal = match self.write(backing, label) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::ACCESS) => error,
            written => return written,
        };
        let made = backing.metadata()?;
        let wanted = made.mode();
        // A directory's change time moves with its entries, so its label could not be remembered.
        let needed = match made.is_file() && self.hidden.has_room() {
            true => Mode::RUSR | Mode::WUSR,
            false => Mode::WUSR,
        };
        let mode = Mode::from_raw_mode(wanted);
        rustix::fs::chmod(backing.proc_path(), mode | needed)?;
        self.write(backing, label)?;
        rustix::fs::chmod(backing.proc_path(), mode)?;
        // A set-group-id bit may have gone.
        match backing.metadata()?.mode() == wanted {
            true => Ok(()),
            false => Err(refusal),
        }
    }

    pub fn remove(&self, backing: &Backing) -> io::Result<()> {
        Ok(rustix::fs::removexattr(
            backing.proc_path(),
            self.attribute,
        )?)
    }

    fn set(&self, backing: &Backing, label: &[u8], flags: XattrFlags) -> io::Result<()> {
        // A file may be writable but not readable, and would be out of reach afterwards.
        if self.attribute == USER {
            backing.xattr(USER.as_bytes())?;
        }
        Ok(rustix::fs::setxattr(
            backing.proc_path(),
            self.attribute,
            label,
            flags,
        )?)
    }
}
