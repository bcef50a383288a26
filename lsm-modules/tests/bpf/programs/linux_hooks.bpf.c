// The arguments of each hook whose numbers differ from the host's, and the hooks that ride on others.
#include "common.h"

WITNESS;
char text[4][32];
int result;

#define TEXT(n, string) bpf_probe_read_kernel_str(text[n], sizeof(text[n]), string)
#define PATH(n, at) bpf_d_path((struct path *)at, text[n], sizeof(text[n]))
#define OWNER(dentry) (dentry)->d_inode->i_uid.val
// A program that has its hook's name.
#define ON(hook, ...) SEC("lsm/" #hook) int BPF_PROG(hook, __VA_ARGS__)

ON(inode_permission, struct inode *inode, int mask) { return SEE(mask), result; }
ON(inode_init_security, struct inode *inode) { return result; }
ON(inode_create, struct inode *dir, struct dentry *new, umode_t mode) { return SEE(mode), result; }
ON(inode_mkdir, struct inode *dir, struct dentry *new, umode_t mode) { return SEE(mode), result; }
ON(file_open, struct file *file) { return SEE(file->f_flags), result; }
ON(file_permission, struct file *file) { return SEE(file->f_flags), result; }
ON(task_alloc, struct task_struct *task, unsigned long flags) { return SEE(flags), result; }
ON(socket_recvmsg, void *sock, void *msg, int size, int flags) { return SEE(flags), result; }
ON(socket_create, int family) { return SEE(family), result; }

ON(inode_mknod, struct inode *dir, struct dentry *new, umode_t mode, dev_t dev)
{
	return SEE(mode), SEE(dev), result;
}

ON(mmap_file, struct file *file, unsigned long asked, unsigned long given)
{
	return SEE(asked), SEE(given), result;
}

ON(inode_setxattr, void *idmap, void *dentry, char *name, void *value, size_t size, int flags)
{
	return SEE(flags), result;
}

ON(inode_setattr, void *idmap, struct dentry *dentry, struct iattr *attr)
{
	SEE(attr->ia_valid), SEE(attr->ia_mode), SEE((int)attr->ia_uid.val), SEE(attr->ia_size);
	return result;
}

ON(inode_rename, struct inode *from, struct dentry *old, struct inode *to, struct dentry *new)
{
	SEE(from == to), SEE(old->d_parent->d_inode == from), SEE(new->d_parent->d_inode == to);
	return SEE(new->d_sb->s_dev), result;
}

ON(task_kill, struct task_struct *target) { return SEE(target == bpf_get_current_task_btf()), result; }

static void entry(const struct path *dir, struct dentry *dentry)
{
	PATH(0, dir), TEXT(1, dentry->d_name.name);
	SEE(OWNER(dir->dentry)), SEE(!!dentry->d_inode);
}

ON(path_unlink, const struct path *dir, struct dentry *old) { return entry(dir, old), result; }
ON(path_rmdir, const struct path *dir, struct dentry *old) { return entry(dir, old), result; }

ON(path_mkdir, const struct path *dir, struct dentry *new, umode_t mode)
{
	return entry(dir, new), SEE(mode), result;
}

ON(path_mknod, const struct path *dir, struct dentry *new, umode_t mode, unsigned int dev)
{
	return entry(dir, new), SEE(mode), SEE(dev), result;
}

ON(path_symlink, const struct path *dir, struct dentry *new, const char *target)
{
	return entry(dir, new), SEE(target[0]), result;
}

ON(path_link, struct dentry *old, const struct path *dir, struct dentry *new)
{
	return entry(dir, new), SEE(OWNER(old)), result;
}

ON(path_rename, const struct path *from, struct dentry *old, const struct path *to, struct dentry *new,
   unsigned int flags)
{
	return entry(to, new), SEE(OWNER(from->dentry)), SEE(OWNER(old)), SEE(flags), result;
}

ON(path_chmod, const struct path *path, umode_t mode) { return PATH(0, path), SEE(mode), result; }
ON(path_chown, const struct path *path, int uid, int gid) { return PATH(0, path), SEE(uid), SEE(gid), result; }
ON(path_truncate, const struct path *path) { return PATH(0, path), SEE(OWNER(path->dentry)), result; }
ON(file_truncate, struct file *file) { return PATH(0, &file->f_path), SEE(file->f_inode->i_size), result; }

ON(socket_post_create, struct socket *sock, int family, int type, int protocol, int kern)
{
	SEE(family), SEE(type), SEE(protocol), SEE(kern);
	return SEE(sock->sk->sk_protocol), SEE(sock->sk->__sk_common.skc_num), result;
}

static void exec(struct linux_binprm *bprm)
{
	PATH(0, &bprm->file->f_path), TEXT(1, bprm->interp), TEXT(2, bprm->filename);
	SEE(bprm->file->f_inode->i_uid.val), SEE(bprm->argc);
}

static void current(void)
{
	struct task_struct *task = bpf_get_current_task_btf();

	bpf_get_current_comm(text[3], 16);
	SEE(task->cred->euid.val), SEE(task->mm->exe_file->f_inode->i_uid.val);
}

ON(bprm_creds_for_exec, struct linux_binprm *bprm) { return exec(bprm), result; }
ON(bprm_check_security, struct linux_binprm *bprm) { return exec(bprm), result; }
ON(bprm_committing_creds, struct linux_binprm *bprm) { return exec(bprm), current(), result; }
ON(bprm_committed_creds, struct linux_binprm *bprm) { return exec(bprm), current(), result; }

ON(bprm_creds_from_file, struct linux_binprm *bprm, struct file *file)
{
	return exec(bprm), SEE(file->f_inode->i_uid.val), SEE(bprm->cred->euid.val), result;
}
