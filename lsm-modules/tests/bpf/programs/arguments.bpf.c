// What programs see of each kind of argument.
#include "common.h"

WITNESS;
char text[4][32];

#define TEXT(n, string) bpf_probe_read_kernel_str(text[n], sizeof(text[n]), string)

// As another kernel might lay it out.
struct inode___other {
	long i_version;
	char padding[100];
	unsigned long i_ino;
} __attribute__((preserve_access_index));

SEC("lsm/file_open")
int BPF_PROG(file, struct file *file, int ret)
{
	struct inode___other *other = (void *)file->f_inode;
	struct dentry *dentry = file->f_path.dentry;

	SEE(ret);
	SEE(file->f_flags);
	SEE(file->f_mode);
	SEE(file->f_inode->i_mode);
	SEE(file->f_inode->i_uid.val);
	SEE(BPF_CORE_READ(file, f_inode, i_gid.val));
	SEE(BPF_CORE_READ(file, f_path.dentry, d_inode, i_size));
	SEE(BPF_CORE_READ(file, f_inode, i_sb, s_dev));
	SEE(other->i_ino);
	SEE(bpf_core_field_exists(other->i_version) ? other->i_version : -1);
	SEE(dentry->d_name.len);
	SEE(dentry->d_inode == file->f_inode);
	for (int i = 0; i < 4; i++) {
		TEXT(i, BPF_CORE_READ(dentry, d_name.name));
		if (dentry == dentry->d_parent)
			break;
		dentry = dentry->d_parent;
	}
	return 0;
}

SEC("lsm/capable")
int BPF_PROG(task, const struct cred *cred, struct user_namespace *ns, int cap, unsigned opts, int ret)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	SEE(cap);
	SEE(cred->euid.val);
	SEE(cred->cap_effective.val);
	SEE(bpf_get_current_pid_tgid());
	SEE(bpf_get_current_uid_gid());
	SEE(BPF_CORE_READ(task, real_parent, tgid));
	SEE(BPF_CORE_READ(task, real_parent, cred));
	SEE(BPF_CORE_READ(task, cred, fsgid.val));
	SEE(bpf_get_current_task_btf()->comm[1]);
	SEE(ret);
	bpf_get_current_comm(text[0], 3);
	BPF_CORE_READ_STR_INTO(&text[1], task, comm);
	TEXT(2, BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name));
	return 0;
}

// The fields that the JIT loads from the host's own objects.
SEC("lsm/file_open")
int BPF_PROG(stored, struct file *file)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const struct cred *cred = task->cred;

	SEE(cred->uid.val), SEE(cred->gid.val), SEE(cred->euid.val), SEE(cred->egid.val);
	SEE(cred->suid.val), SEE(cred->sgid.val), SEE(cred->fsuid.val), SEE(cred->fsgid.val);
	SEE(cred->cap_inheritable.val), SEE(cred->cap_permitted.val), SEE(cred->cap_effective.val);
	SEE(cred->cap_bset.val), SEE(cred->cap_ambient.val);
	SEE(task->loginuid.val), SEE(task->personality), SEE(file->f_inode->i_nlink);
	return 0;
}

static __noinline long inode_number(struct file *file) { return file->f_inode->i_ino; }
static __noinline struct inode *inode_of(struct file *file) { return file->f_inode; }
static __noinline struct inode *passed_on(struct file *file) { return inode_of(file); }

SEC("lsm/mmap_file")
int BPF_PROG(mapping, struct file *file, unsigned long reqprot, unsigned long prot)
{
	long copy = -1;

	SEE(!!file);
	SEE(file->f_inode->i_uid.val);
	SEE(inode_number(file));
	SEE(bpf_core_read(&copy, sizeof(copy), &file->f_inode));
	SEE(!!copy);
	SEE(prot);
	SEE(passed_on(file)->i_ino);
	return 0;
}

SEC("lsm/inode_rename")
int BPF_PROG(renaming, struct inode *old_dir, struct dentry *old, struct inode *new_dir, struct dentry *new)
{
	SEE(!!new->d_inode);
	SEE(new->d_inode->i_uid.val);
	TEXT(0, old->d_name.name);
	TEXT(1, new->d_name.name);
	return 0;
}

SEC("lsm/inode_init_security")
int BPF_PROG(creating, struct inode *inode, struct inode *dir, struct qstr *name)
{
	SEE(!!dir);
	SEE(dir->i_uid.val);
	TEXT(0, name->name);
	return 0;
}

SEC("lsm/socket_sendmsg")
int BPF_PROG(sending, struct socket *sock, struct msghdr *msg, int size)
{
	struct sockaddr_in *to = msg->msg_name;

	SEE(sock->type);
	SEE(sock->sk->__sk_common.skc_family);
	SEE(size);
	SEE(msg->msg_namelen);
	SEE(to->sin_port);
	return 0;
}

SEC("lsm/task_kill")
int BPF_PROG(killing, struct task_struct *target, void *info, int signal, const struct cred *cred)
{
	SEE(target->pid);
	SEE(signal);
	SEE(!!cred);
	SEE(cred->uid.val);
	return 0;
}

SEC("lsm/inode_setxattr")
int BPF_PROG(setting, void *idmap, struct dentry *dentry, const char *name, const char *value, size_t size)
{
	SEE(size);
	SEE(value[2]);
	TEXT(0, name);
	return 0;
}

struct linux_binprm___linux {
	unsigned int have_execfd : 1, secureexec : 1;
} __attribute__((preserve_access_index));

SEC("lsm/bprm_check_security")
int BPF_PROG(executing, struct linux_binprm *bprm)
{
	SEE(bprm->argc);
	SEE(BPF_CORE_READ_BITFIELD_PROBED((struct linux_binprm___linux *)bprm, secureexec));
	SEE(bprm->cred->uid.val);
	SEE(bpf_d_path(&bprm->file->f_path, text[1], sizeof(text[1])));
	SEE(bpf_d_path(&bprm->file->f_path, text[2], 4));
	TEXT(0, bprm->filename);
	return 0;
}
