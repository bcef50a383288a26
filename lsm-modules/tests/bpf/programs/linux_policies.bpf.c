// Whole policies, as people write them for Linux.
#include "common.h"

MAP(seen, LRU_HASH, __u64, __u64, 8);

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, long);
} opens SEC(".maps");

SEC("lsm/file_open")
int BPF_PROG(roots_programs)
{
	return bpf_get_current_task_btf()->mm->exe_file->f_inode->i_uid.val ? -EACCES : 0;
}

SEC("lsm/file_open")
int BPF_PROG(by_parent, struct file *file)
{
	return (file->f_path.dentry->d_parent->d_inode->i_mode & 0777) == 0711 ? -EACCES : 0;
}

SEC("lsm/file_open")
int BPF_PROG(per_container)
{
	__u64 ns = bpf_get_current_task_btf()->nsproxy->mnt_ns->ns.inum;
	__u64 group = bpf_get_current_cgroup_id();

	bpf_map_update_elem(&seen, &ns, &group, BPF_ANY);
	return 0;
}

SEC("lsm/file_open")
int BPF_PROG(one_open)
{
	long *count = bpf_task_storage_get(&opens, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	return count && (*count)++ ? -EACCES : 0;
}

SEC("lsm/inode_permission")
int BPF_PROG(read_only, struct inode *inode, int mask) { return (mask & 0x20) && (mask & 2) ? -EACCES : 0; }

SEC("lsm/socket_connect")
int BPF_PROG(no_tcp, struct socket *sock) { return sock->sk->sk_protocol == IPPROTO_TCP ? -EACCES : 0; }

SEC("lsm/path_chmod")
int BPF_PROG(no_setuid, const struct path *path, umode_t mode) { return mode & 04000 ? -EACCES : 0; }

SEC("lsm/bprm_creds_from_file")
int BPF_PROG(root_only) { return (__u32)bpf_get_current_uid_gid() ? -EACCES : 0; }

SEC("lsm/task_kill")
int BPF_PROG(spare_network, struct task_struct *target)
{
	return BPF_CORE_READ(target, nsproxy, net_ns, net_cookie) == 1 ? -EACCES : 0;
}

SEC("lsm/inode_unlink")
int BPF_PROG(keep_one, struct inode *dir, struct dentry *old) { return old->d_inode->i_ino == 7 ? -EACCES : 0; }

SEC("lsm/task_alloc")
int BPF_PROG(no_user_namespace, void *task, unsigned long flags) { return flags & 0x10000000 ? -EACCES : 0; }

SEC("lsm/file_truncate")
int BPF_PROG(append_only, struct file *file) { return file->f_flags & 02000 ? -EACCES : 0; }

SEC("lsm/d_instantiate")
int BPF_PROG(only_for_root) { return (__u32)bpf_get_current_uid_gid() ? -EACCES : 0; }
