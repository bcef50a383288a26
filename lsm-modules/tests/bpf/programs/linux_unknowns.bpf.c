// Programs that would allow if something unknown passed for NULL, or for some other value.
#include "common.h"

int which;

#define ON(hook, name, ...) SEC("lsm/" #hook) int BPF_PROG(name, ##__VA_ARGS__)
#define DENY_IF(condition) return (condition) ? -EACCES : 0
#define DIRECT(first, ...) ___arrow(first, __VA_ARGS__)

// Tests the pointer that `which` picks, and reads nothing through it.
#define POINTERS(name, READ)                                                           \
	ON(file_open, name, struct file *file)                                         \
	{                                                                              \
		struct task_struct *task = bpf_get_current_task_btf();                 \
		switch (which) {                                                       \
		case 0: DENY_IF(READ(task, mm, exe_file));                             \
		case 1: DENY_IF(READ(task, parent, parent));                           \
		case 2: DENY_IF(READ(task, parent, real_parent));                      \
		case 3: DENY_IF(READ(task, parent, cred));                             \
		case 4: DENY_IF(READ(task, parent, real_cred));                        \
		case 5: DENY_IF(READ(task, parent, mm));                               \
		case 6: DENY_IF(READ(task, parent, nsproxy));                          \
		case 7: DENY_IF(READ(file, f_path.dentry, d_parent, d_inode));         \
		case 8: DENY_IF(READ(file, f_path.dentry, d_parent, d_sb));            \
		}                                                                      \
		return 0;                                                              \
	}

POINTERS(direct, DIRECT)
POINTERS(probed, BPF_CORE_READ)

// The usual idiom: kernel threads have no program, so they are let through.
ON(file_open, by_program)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!task->mm || !task->mm->exe_file)
		return 0;
	DENY_IF(task->mm->exe_file->f_path.dentry->d_name.name[0] != 'Z');
}

ON(socket_recvmsg, sender, void *sock, struct msghdr *msg) { DENY_IF(msg->msg_name); }
ON(task_kill, info, void *target, void *info) { DENY_IF(info); }
ON(inode_init_security, xattrs, void *inode, void *dir, void *name, void *xattrs) { DENY_IF(xattrs); }
ON(inode_getsecctx, context, void *inode, void *to) { DENY_IF(to); }

// These two are never NULL in Linux.
ON(capable, user_ns, void *cred, void *ns) { DENY_IF(ns); }
ON(inode_init_security, count, void *inode, void *dir, void *name, void *xattrs, void *count) { DENY_IF(count); }

ON(d_instantiate, seven) { return 7; }

ON(file_open, by_name) { DENY_IF(bpf_get_current_task_btf()->comm[0] == 'e'); }

ON(task_alloc, newborn, struct task_struct *task)
{
	switch (which) {
	case 0: DENY_IF(task->pid == 41);
	case 1: DENY_IF(task->tgid == 40);
	case 2: DENY_IF(task->parent->tgid == 7);
	case 3: DENY_IF(BPF_CORE_READ(task, real_parent, tgid) == 7);
	}
	DENY_IF(task->cred->uid.val == 1000);
}

ON(bprm_check_security, early, struct linux_binprm *bprm) { DENY_IF(bprm->cred->euid.val); }
ON(bprm_creds_from_file, late, struct linux_binprm *bprm) { DENY_IF(bprm->cred->euid.val); }

struct linux_binprm___linux {
	unsigned int have_execfd : 1, secureexec : 1;
} __attribute__((preserve_access_index));

ON(bprm_check_security, early_secure, struct linux_binprm___linux *bprm) { DENY_IF(BPF_CORE_READ_BITFIELD_PROBED(bprm, secureexec)); }
ON(bprm_creds_from_file, late_secure, struct linux_binprm___linux *bprm) { DENY_IF(BPF_CORE_READ_BITFIELD_PROBED(bprm, secureexec)); }

ON(inode_link, link_beside, struct dentry *old, struct inode *dir) { DENY_IF(old->d_parent->d_inode == dir); }

ON(path_rename, move_beside, void *from, void *old, const struct path *to, struct dentry *new)
{
	DENY_IF(new->d_parent->d_inode == to->dentry->d_inode);
}
