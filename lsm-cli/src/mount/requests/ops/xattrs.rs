//! Extended attributes, among them the label as clients see it.

use std::{io, thread};

use fuser::INodeNo;
use lsm_modules::{Access, Cap, Errno, PathRole, Security, XattrName};
use rustix::fs::{self as sys, XattrFlags};

use crate::mount::caller::Kind;
use crate::mount::caller::calls::{Call, Part, call};
use crate::mount::disk::labels::is_reserved;
use crate::mount::disk::source::FILE_CAPS;
use crate::mount::inodes::tree::{Object, Target};
use crate::mount::requests::request::Op;

const ACCESS_ACL: &[u8] = b"system.posix_acl_access";
const LABEL: &[u8] = b"security.selinux";

impl Op {
    pub fn getxattr(&mut self, number: INodeNo, name: &[u8]) -> io::Result<Vec<u8>> {
        let object = self.object(number)?;
        if name == FILE_CAPS && self.is_kernels_own_question(&object)? {
            self.call.part = Part::Step;
            return Err(Errno::ENODATA.into());
        }
        let checked = self.xattr_permission(&object, name, Access::READ)?;
        Security::inode_getxattr(&self.task, &object.dentry(), &checked)?;
        let value = if checked.is_label() {
            (self.server.modules.shown_label(&self.task, object.inode()))
                .map(|label| [label.as_bytes(), b"\0"].concat())
        } else {
            self.act(|| object.backing.xattr(name))?
        };
        Ok(value.ok_or(Errno::ENODATA)?)
    }

    /// The kernel looks for file capabilities before it changes a file, and would remove them by a
    /// request of the caller's. Told that there are none, it leaves that to the change itself.
    fn is_kernels_own_question(&self, object: &Object) -> io::Result<bool> {
        use Kind::{Allocate, Chown, Copy, GetXattr, Open, Truncate, Write};
        Ok(match self.waiting_in() {
            Allocate | Chown | Copy | Open | Truncate | Write => true,
            GetXattr => false,
            _ => !object.backing.has_capabilities()?,
        })
    }

    pub fn listxattr(&mut self, number: INodeNo) -> io::Result<Vec<u8>> {
        let object = self.object(number)?;
        Security::inode_listxattr(&self.task, &object.dentry())?;
        let mut listed = match XattrName::new(self.server.modules.stack, LABEL).is_label() {
            true => [LABEL, b"\0"].concat(),
            false => Vec::new(),
        };
        for entry in object
            .backing
            .xattr_names()?
            .split_inclusive(|&byte| byte == 0)
        {
            let name = &entry[..entry.len() - 1];
            let is_hidden = is_reserved(name)
                || XattrName::new(self.server.modules.stack, name).is_label()
                || (name.starts_with(b"trusted.") && !self.capable(Cap::SYS_ADMIN));
            if !is_hidden {
                listed.extend(entry);
            }
        }
        Ok(listed)
    }

    pub fn setxattr(
        &mut self,
        number: INodeNo,
        name: &[u8],
        value: &[u8],
        flags: XattrFlags,
    ) -> io::Result<()> {
        // The kernel lets only an administrator get this far with a label.
        let target = match XattrName::new(self.server.modules.stack, name).is_label() {
            true => Target::Relabelled(number),
            false => Target::Node(number),
        };
        if matches!(target, Target::Relabelled(_)) && self.server.tree.nodes().is_open(number) {
            self.server.write_back(vec![number]);
        }
        let [object] = self.locate([target])?;
        self.touch(&object, PathRole::Normal);
        let checked = self.xattr_permission(&object, name, Access::WRITE)?;
        Security::inode_setxattr(&self.task, &object.dentry(), &checked, value)?;
        if !checked.is_label() {
            let _change = self.server.tree.own_change(&object);
            if checked.is_acl() {
                self.require_owner(object.inode())?;
            }
            if name == ACCESS_ACL {
                self.may_keep_set_gid(object.inode().gid());
                if let Some(mode) = owners_mode(value) {
                    self.server.tree.keep_label_readable(&object, mode)?;
                }
            }
            self.act(|| {
                Ok(sys::setxattr(
                    object.backing.proc_path(),
                    name,
                    value,
                    flags,
                )?)
            })?;
            // An ACL carries the mode.
            self.server.tree.refresh(&object.backing, &object.known)?;
        } else if flags.contains(XattrFlags::CREATE) {
            return Err(Errno::EEXIST.into());
        } else {
            self.server
                .tree
                .labels
                .write(&object.backing, value.strip_suffix(b"\0").unwrap_or(value))?;
            object.known.forget_label();
            let server = self.server;
            if server.tree.nodes().is_open(number) {
                thread::spawn(move || server.kernel().drop_pages(number));
            }
        }
        Security::inode_post_setxattr(&self.task, &object.dentry(), &checked, value);
        Ok(())
    }

    pub fn removexattr(&mut self, number: INodeNo, name: &[u8]) -> io::Result<()> {
        let object = self.object(number)?;
        let checked = self.xattr_permission(&object, name, Access::WRITE)?;
        // The kernel sends the same for setting an empty list. In doubt, it must pass as both.
        let may_set = checked.is_acl() && self.waiting_in() != Kind::RemoveXattr;
        if may_set && self.waiting_in() == Kind::SetXattr {
            self.call = call!(SYS_setxattr);
        } else {
            Security::inode_removexattr(&self.task, &object.dentry(), &checked)?;
        }
        if may_set {
            Security::inode_setxattr(&self.task, &object.dentry(), &checked, b"")?;
        }
        if checked.is_label() {
            return Err(Errno::EACCES.into());
        }
        if checked.is_acl() {
            self.require_owner(object.inode())?;
        }
        let _change = self.server.tree.own_change(&object);
        self.act(|| Ok(sys::removexattr(object.backing.proc_path(), name)?))?;
        if may_set {
            Security::inode_post_setxattr(&self.task, &object.dentry(), &checked, b"");
        }
        Ok(())
    }

    /// The rules of xattr(7) for each namespace. What may not be read seems not to be there.
    fn xattr_permission<'a>(
        &mut self,
        object: &Object,
        name: &'a [u8],
        mask: Access,
    ) -> io::Result<XattrName<'a>> {
        if is_reserved(name) || (name.starts_with(b"trusted.") && !self.capable(Cap::SYS_ADMIN)) {
            return Err(if mask == Access::READ {
                Errno::ENODATA
            } else {
                Errno::EPERM
            }
            .into());
        }
        let checked = XattrName::new(self.server.modules.stack, name);
        let writes = mask == Access::WRITE;
        if name.starts_with(b"user.") {
            if writes && object.is_sticky() {
                self.require_owner(object.inode())?;
            }
            self.permission(object, mask | Access::NO_OPEN)?;
        } else if writes && name == FILE_CAPS {
            self.require(Cap::SETFCAP)?;
        } else if writes && name.starts_with(b"security.") && !checked.is_label() {
            self.require(Cap::SYS_ADMIN)?;
        }
        Ok(checked)
    }
}

/// What an ACL grants the owner. After a version, its first entry is the owner's: a tag, then these bits.
fn owners_mode(acl: &[u8]) -> Option<sys::Mode> {
    Some(sys::Mode::from_raw_mode(u32::from(acl.get(6)? & 0o7) << 6))
}
