// Prints each hook that user 1000 meets, with its arguments. Each hook also denies a user of its own.

#include "kernel.h"

#define PROGRAM(hook, format, ...) SEC("lsm/" #hook) int on_##hook(__u64 *arguments) { \
	__u32 user = user_of_case(); \
	if (user == 1000) \
		bpf_printk("@@ %u " #hook " " format, (__u32)bpf_get_current_pid_tgid(), __VA_ARGS__); \
	return user == USER_OF(__LINE__) ? -EXFULL : 0; /* Nothing else gives that error. */ \
}

// logs.rs puts a file's path in place of its number. Modes are in hex, as Linux prints no octal.
#define NUMBER "#%lu"
#define ENTRY "%s#%lu"
#define OF(dentry) (dentry)->d_name.name, ({ struct inode *inode = (dentry)->d_inode; inode ? inode->i_ino : 0; })
// Linux takes this pointer never to be NULL: it drops a test of it, and a direct read can crash.
#define HAS_NAME(qstr) ({ const void *name; !bpf_probe_read_kernel(&name, sizeof name, &(qstr)->name); })
#define IF_SET(bit, member, otherwise) (IATTR(2)->ia_valid & bit ? IATTR(2)->member : otherwise)

PROGRAM(inode_permission, NUMBER " mask=%x", INODE(0)->i_ino, INT(1) & ~0x80 /* MAY_NOT_BLOCK depends on Linux's caches. */)
PROGRAM(file_open, ENTRY " flags=%x fmode=%x mode=%x nlink=%u size=%lld", OF(FILE(0)->f_path.dentry), FILE(0)->f_flags, FILE(0)->f_mode & 3, FILE(0)->f_inode->i_mode, FILE(0)->f_inode->i_nlink, FILE(0)->f_inode->i_size)
PROGRAM(file_permission, NUMBER " mask=%x flags=%x", FILE(0)->f_inode->i_ino, INT(1), FILE(0)->f_flags)
PROGRAM(inode_create, NUMBER " " ENTRY " mode=%x", INODE(0)->i_ino, OF(DENTRY(1)), MODE(2))
PROGRAM(inode_mkdir, NUMBER " " ENTRY " mode=%x", INODE(0)->i_ino, OF(DENTRY(1)), MODE(2))
PROGRAM(inode_mknod, NUMBER " " ENTRY " mode=%x dev=%x", INODE(0)->i_ino, OF(DENTRY(1)), MODE(2), INT(3))
PROGRAM(inode_symlink, NUMBER " " ENTRY " %s", INODE(0)->i_ino, OF(DENTRY(1)), arguments[2])
PROGRAM(inode_link, ENTRY " " NUMBER " " ENTRY, OF(DENTRY(0)), INODE(1)->i_ino, OF(DENTRY(2)))
PROGRAM(inode_unlink, NUMBER " " ENTRY, INODE(0)->i_ino, OF(DENTRY(1)))
PROGRAM(inode_rmdir, NUMBER " " ENTRY, INODE(0)->i_ino, OF(DENTRY(1)))
PROGRAM(inode_rename, NUMBER " " ENTRY " " NUMBER " " ENTRY, INODE(0)->i_ino, OF(DENTRY(1)), INODE(2)->i_ino, OF(DENTRY(3)))
PROGRAM(inode_readlink, ENTRY, OF(DENTRY(0)))
PROGRAM(inode_getattr, ENTRY, OF(PATH(0)->dentry))
PROGRAM(inode_setattr, ENTRY " valid=%x mode=%x uid=%d gid=%d size=%lld", OF(DENTRY(1)), IATTR(2)->ia_valid, IF_SET(ATTR_MODE, ia_mode, 0), IF_SET(ATTR_UID, ia_uid.val, -1), IF_SET(ATTR_GID, ia_gid.val, -1), IF_SET(ATTR_SIZE, ia_size, -1))
PROGRAM(inode_setxattr, ENTRY " %s size=%lu flags=%x", OF(DENTRY(1)), arguments[2], arguments[4], INT(5))
PROGRAM(inode_getxattr, ENTRY " %s", OF(DENTRY(0)), arguments[1])
PROGRAM(inode_listxattr, ENTRY, OF(DENTRY(0)))
PROGRAM(inode_removexattr, ENTRY " %s", OF(DENTRY(1)), arguments[2])
PROGRAM(inode_get_acl, ENTRY " %s", OF(DENTRY(1)), arguments[2])
PROGRAM(inode_set_acl, ENTRY " %s", OF(DENTRY(1)), arguments[2])
PROGRAM(inode_remove_acl, ENTRY " %s", OF(DENTRY(1)), arguments[2])
PROGRAM(sb_statfs, ENTRY, OF(DENTRY(0)))
PROGRAM(inode_init_security, NUMBER " mode=%x " NUMBER " named=%d", INODE(0)->i_ino, INODE(0)->i_mode, INODE(1)->i_ino, HAS_NAME((struct qstr *)arguments[2]))
PROGRAM(path_mknod, ENTRY " " ENTRY " mode=%x dev=%x", OF(PATH(0)->dentry), OF(DENTRY(1)), MODE(2), INT(3))
PROGRAM(path_mkdir, ENTRY " " ENTRY " mode=%x", OF(PATH(0)->dentry), OF(DENTRY(1)), MODE(2))
PROGRAM(path_symlink, ENTRY " " ENTRY " %s", OF(PATH(0)->dentry), OF(DENTRY(1)), arguments[2])
PROGRAM(path_link, ENTRY " " ENTRY " " ENTRY, OF(DENTRY(0)), OF(PATH(1)->dentry), OF(DENTRY(2)))
PROGRAM(path_unlink, ENTRY " " ENTRY, OF(PATH(0)->dentry), OF(DENTRY(1)))
PROGRAM(path_rmdir, ENTRY " " ENTRY, OF(PATH(0)->dentry), OF(DENTRY(1)))
PROGRAM(path_rename, ENTRY " " ENTRY " " ENTRY " " ENTRY " flags=%x", OF(PATH(0)->dentry), OF(DENTRY(1)), OF(PATH(2)->dentry), OF(DENTRY(3)), INT(4))
PROGRAM(path_chmod, ENTRY " mode=%x", OF(PATH(0)->dentry), MODE(1))
PROGRAM(path_chown, ENTRY, OF(PATH(0)->dentry))
PROGRAM(path_truncate, ENTRY, OF(PATH(0)->dentry))
PROGRAM(file_truncate, ENTRY, OF(FILE(0)->f_path.dentry))
PROGRAM(bprm_creds_for_exec, ENTRY " %s", OF(BINPRM(0)->file->f_path.dentry), BINPRM(0)->filename)
PROGRAM(bprm_check_security, ENTRY, OF(BINPRM(0)->file->f_path.dentry))
PROGRAM(capable, "cap=%d", INT(2))
