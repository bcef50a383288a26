//! What an inode's attributes settle, so that the file system need not be asked again.

use std::fs::{self, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use lsm_modules::{Access, Uid};
use rustix::fs::{AtFlags, StatxFlags, statx};
use rustix::time::{ClockId, clock_gettime};

/// Their attributes are never stale, they judge an owner's reading by the mode alone, and they set
/// the change time with each change to an extended attribute.
const PLAIN_FILE_SYSTEMS: [&[u8]; 5] = [b"ext2", b"ext3", b"ext4", b"xfs", b"btrfs"];

/// A change time that any later change to its inode will replace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp(pub i64, pub i64);

/// The shortcuts that hold on one file system.
pub struct Shortcuts {
    is_plain: bool,
    /// Shown for every owner that the server's user namespace lacks.
    stand_in_owner: Option<u32>,
}

impl Shortcuts {
    pub fn new(root: impl AsFd) -> Self {
        let stand_in = fs::read_to_string("/proc/sys/kernel/overflowuid").ok();
        Self {
            is_plain: file_system(root).is_some_and(|name| PLAIN_FILE_SYSTEMS.contains(&&name[..])),
            stand_in_owner: stand_in.and_then(|text| text.trim().parse().ok()),
        }
    }

    /// Whether `user` owns the inode and its mode grants `access`. No group or ACL counts then.
    pub fn owner_may(&self, user: Uid, access: Access, inode: &Metadata) -> bool {
        // Writing and running also depend on the flags of the inode and of the mount.
        let by_mode_alone = match inode.is_dir() {
            true => Access::READ | Access::EXEC,
            false => Access::READ,
        };
        let granted = Access::from_bits(inode.mode() >> 6) & by_mode_alone;
        self.is_plain
            && inode.uid() == user.0
            && self.stand_in_owner.is_some_and(|owner| owner != user.0)
            && granted.contains(access)
    }

    /// What is read from the inode after this call holds for as long as it has the same stamp.
    pub fn stamp(&self, inode: &Metadata) -> Option<Stamp> {
        let now = clock_gettime(ClockId::RealtimeCoarse);
        let changed = (inode.ctime(), inode.ctime_nsec());
        stamp(changed, (now.tv_sec, now.tv_nsec)).filter(|_| self.is_plain)
    }
}

/// Not from `statfs`, where 9p gives the type of the file system behind its server.
fn file_system(inode: impl AsFd) -> Option<Vec<u8>> {
    let found = statx(inode, "", AtFlags::EMPTY_PATH, StatxFlags::MNT_ID).ok()?;
    let mounts = fs::read("/proc/self/mountinfo").ok()?;
    type_of_mount(&mounts, found.stx_mnt_id).map(Vec::from)
}

/// See proc_pid_mountinfo(5). Spaces and newlines within a field are escaped.
fn type_of_mount(mounts: &[u8], id: u64) -> Option<&[u8]> {
    let start = format!("{id} ");
    let mut lines = mounts.split(|&byte| byte == b'\n');
    let line = lines.find(|line| line.starts_with(start.as_bytes()))?;
    let optional_fields = line.split(|&byte| byte == b' ').skip(6);
    optional_fields.skip_while(|&field| field != b"-").nth(1)
}

/// Changes within one tick of the kernel's clock may share a time, and so may those within a second
/// on a file system that keeps no fractions.
fn stamp(changed: (i64, i64), tick: (i64, i64)) -> Option<Stamp> {
    let (seconds, fraction) = changed;
    (fraction != 0 && changed < tick).then_some(Stamp(seconds, fraction))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_time_that_a_later_change_could_share_is_no_stamp() {
        assert_eq!(stamp((7, 4), (7, 8)), Some(Stamp(7, 4)));
        assert_eq!(stamp((6, 9), (7, 8)), Some(Stamp(6, 9)));
        for changed in [(7, 8), (7, 9), (8, 1), (7, 0)] {
            assert_eq!(stamp(changed, (7, 8)), None, "{changed:?}");
        }
    }

    #[test]
    fn a_mount_is_found_by_its_whole_number() {
        let mounts = b"21 1 8:1 / /\xff rw shared:1 - ext4 /dev/a rw\n2 1 0:9 / /a\\040-\\040xfs rw - 9p b rw\n";
        let types = [21, 2, 1].map(|id| type_of_mount(mounts, id));
        assert_eq!(types, [Some(&b"ext4"[..]), Some(b"9p"), None]);
    }

    #[test]
    fn another_file_system_gives_no_stamp() {
        let proc = fs::File::open("/proc").unwrap();
        let old = fs::metadata(std::env::current_exe().unwrap()).unwrap();
        assert_eq!(file_system(&proc).unwrap(), b"proc");
        assert_eq!(Shortcuts::new(&proc).stamp(&old), None);
    }

    #[test]
    fn only_an_owners_reading_and_searching_is_settled() {
        let dir = tempfile::tempdir().unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let owner = Uid(dir.path().metadata().unwrap().uid());
        let shortcuts = |is_plain, stand_in_owner| Shortcuts {
            is_plain,
            stand_in_owner,
        };
        let plain = shortcuts(true, Some(owner.0 + 2));
        let settled = |shortcuts: &Shortcuts, user, path: &std::path::Path, mode| {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            let inode = path.metadata().unwrap();
            [Access::READ, Access::WRITE, Access::EXEC]
                .map(|access| shortcuts.owner_may(user, access, &inode))
        };
        assert_eq!(
            settled(&plain, owner, file.path(), 0o777),
            [true, false, false]
        );
        assert_eq!(settled(&plain, owner, dir.path(), 0o077), [false; 3]);
        assert_eq!(
            settled(&plain, owner, dir.path(), 0o100),
            [false, false, true]
        );
        assert_eq!(
            settled(&plain, owner, dir.path(), 0o700),
            [true, false, true]
        );
        for (shortcuts, user) in [
            (&plain, Uid(owner.0 + 1)),
            (&shortcuts(false, plain.stand_in_owner), owner),
            (&shortcuts(true, Some(owner.0)), owner),
            (&shortcuts(true, None), owner),
        ] {
            assert_eq!(settled(shortcuts, user, dir.path(), 0o777), [false; 3]);
        }
    }
}
