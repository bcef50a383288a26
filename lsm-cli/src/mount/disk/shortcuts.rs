//! What an inode's attributes settle, so that the file system need not be asked again.

use std::fs::{self, Metadata};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;

use lsm_modules::{Access, Mode, Uid};
use rustix::fs::{AtFlags, StatxFlags, statx};
use rustix::system::uname;
use rustix::time::{ClockId, clock_gettime};

/// Their attributes are never stale, they judge an owner without its groups, they check no
/// permission on an open file, and they set the change time with each change to an extended attribute.
const PLAIN_FILE_SYSTEMS: [&[u8]; 5] = [b"ext2", b"ext3", b"ext4", b"xfs", b"btrfs"];

/// From [`FINE_TIMES_SINCE`] these give a change a new time if the last one has been read: see
/// Linux's Documentation/filesystems/multigrain-ts.rst.
const FINE_TIME_FILE_SYSTEMS: [&[u8]; 3] = [b"ext4", b"xfs", b"btrfs"];
const FINE_TIMES_SINCE: (u32, u32) = (6, 13);

/// Seconds and nanoseconds.
type Time = (i64, i64);

/// A change time that any later change to its inode will replace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    /// It lies before the present tick of the kernel's clock.
    Past(Time),
    /// It rests on the kernel's knowing that the time was read, which is lost if the inode leaves
    /// memory. So it gives way to `Past` when the tick ends.
    Recent(Time),
}

/// What follows when an inode's mode grants its owner an access.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Owner {
    May,
    /// The flags of the inode or of the mount may yet forbid writing or running, but to all alike.
    MayIfAnyoneMay,
}

/// The shortcuts that hold on one file system.
pub struct Shortcuts {
    is_plain: bool,
    has_fine_times: bool,
    /// Shown for every owner that the server's user namespace lacks.
    stand_in_owner: Option<u32>,
}

impl Shortcuts {
    pub fn new(root: impl AsFd) -> Self {
        let stand_in = fs::read_to_string("/proc/sys/kernel/overflowuid").ok();
        let name = file_system(root).unwrap_or_default();
        let linux = version(uname().release().to_bytes());
        Self {
            is_plain: PLAIN_FILE_SYSTEMS.contains(&&name[..]),
            has_fine_times: FINE_TIME_FILE_SYSTEMS.contains(&&name[..])
                && linux >= Some(FINE_TIMES_SINCE),
            stand_in_owner: stand_in.and_then(|text| text.trim().parse().ok()),
        }
    }

    /// `None` unless `user` owns the inode and its mode grants `access`. No group or ACL counts then.
    pub fn for_owner(&self, user: Uid, access: Access, inode: &Metadata) -> Option<Owner> {
        let by_mode_alone = match inode.is_dir() {
            true => Access::READ | Access::EXEC,
            false => Access::READ,
        };
        let granted = Access::from_bits((inode.mode() & libc::S_IRWXU) >> 6);
        let verdict = match by_mode_alone.contains(access) {
            true => Owner::May,
            false => Owner::MayIfAnyoneMay,
        };
        (self.is_owner(user, inode) && granted.contains(access)).then_some(verdict)
    }

    /// Whether no supplementary group of `user` can deny it anything on the inode, or change what
    /// an allowed call does. They decide whether a set-group-id bit stays.
    pub fn ignores_groups(&self, user: Uid, inode: &Metadata) -> bool {
        self.is_owner(user, inode) && inode.mode() & libc::S_ISGID == 0
    }

    /// The mode of an open file, where asking is cheap and only a set-id bit makes a write depend
    /// on the writer's groups.
    pub fn present_mode(&self, file: impl AsFd) -> Option<Mode> {
        // Reading its times too would have the kernel store a new one for each write.
        let look = || statx(file, "", AtFlags::EMPTY_PATH, StatxFlags::MODE).ok();
        Some(Mode(self.is_plain.then(look)??.stx_mode.into()))
    }

    fn is_owner(&self, user: Uid, inode: &Metadata) -> bool {
        self.is_plain
            && inode.uid() == user.0
            && self.stand_in_owner.is_some_and(|owner| owner != user.0)
    }

    /// What is read from the inode after this call holds for as long as it has the same stamp.
    pub fn stamp(&self, inode: &Metadata) -> Option<Stamp> {
        let now = clock_gettime(ClockId::RealtimeCoarse);
        let changed = (inode.ctime(), inode.ctime_nsec());
        self.stamp_at(changed, (now.tv_sec, now.tv_nsec))
    }

    fn stamp_at(&self, changed: Time, tick: Time) -> Option<Stamp> {
        match changed {
            // The file system may keep no fractions, and then a second's changes share a time.
            (_, 0) => None,
            _ if changed < tick => self.is_plain.then_some(Stamp::Past(changed)),
            _ => self.has_fine_times.then_some(Stamp::Recent(changed)),
        }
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

/// The first two numbers of a release such as `6.13.2-arch1-1`.
fn version(release: &[u8]) -> Option<(u32, u32)> {
    let mut numbers = str::from_utf8(release).ok()?.split(['.', '-', '+']);
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_time_that_a_later_change_could_share_is_no_stamp() {
        for has_fine_times in [false, true] {
            let shortcuts = Shortcuts {
                is_plain: true,
                has_fine_times,
                stand_in_owner: None,
            };
            let stamp = |changed| shortcuts.stamp_at(changed, (7, 8));
            for changed in [(7, 4), (6, 9)] {
                assert_eq!(stamp(changed), Some(Stamp::Past(changed)));
            }
            for changed in [(7, 8), (7, 9), (8, 1)] {
                let recent = has_fine_times.then_some(Stamp::Recent(changed));
                assert_eq!(stamp(changed), recent);
            }
            assert_eq!([(7, 0), (8, 0)].map(stamp), [None; 2]);
        }
    }

    #[test]
    fn releases_compare_by_number() {
        for (release, is_fine) in [
            ("6.13.0", true),
            ("6.13-rc1", true),
            ("7.3.0-1-amd64", true),
            ("10.0+", true),
            ("6.9.12", false),
            ("6.12.122+deb13-amd64", false),
            ("5.14.0-570.el9", false),
            ("linux", false),
        ] {
            let linux = version(release.as_bytes());
            assert_eq!(linux >= Some(FINE_TIMES_SINCE), is_fine, "{release}");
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
            has_fine_times: false,
            stand_in_owner,
        };
        let (may, unless_flagged) = (Some(Owner::May), Some(Owner::MayIfAnyoneMay));
        let plain = shortcuts(true, Some(owner.0 + 2));
        let settled = |shortcuts: &Shortcuts, user, path: &std::path::Path, mode| {
            fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
            let inode = path.metadata().unwrap();
            [Access::READ, Access::WRITE, Access::EXEC]
                .map(|access| shortcuts.for_owner(user, access, &inode))
        };
        assert_eq!(
            settled(&plain, owner, file.path(), 0o777),
            [may, unless_flagged, unless_flagged]
        );
        assert_eq!(settled(&plain, owner, dir.path(), 0o077), [None; 3]);
        assert_eq!(settled(&plain, owner, dir.path(), 0o100), [None, None, may]);
        assert_eq!(
            settled(&plain, owner, dir.path(), 0o700),
            [may, unless_flagged, may]
        );
        for (shortcuts, user) in [
            (&plain, Uid(owner.0 + 1)),
            (&shortcuts(false, plain.stand_in_owner), owner),
            (&shortcuts(true, Some(owner.0)), owner),
            (&shortcuts(true, None), owner),
        ] {
            assert_eq!(settled(shortcuts, user, dir.path(), 0o777), [None; 3]);
        }
    }
}
