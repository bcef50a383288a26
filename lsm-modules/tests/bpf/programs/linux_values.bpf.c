// Values that a host may or may not know.
#include "common.h"

WITNESS;
char text[4][32];
int which;

#define TEXT(n, string) bpf_probe_read_kernel_str(text[n], sizeof(text[n]), string)

// An object built with the first header and without CO-RE has these offsets in its code.
#define AT(type, member, offset) _Static_assert(__builtin_offsetof(struct type, member) == offset, #member)
AT(cred, cap_ambient, 64);
AT(task_struct, personality, 72);
AT(inode, i_nlink, 32);
AT(inode, i_size, 40);
AT(dentry, d_sb, 32);
AT(file, f_mode, 20);
AT(linux_binprm, secureexec, 36);
AT(iattr, ia_size, 16);
AT(sock, __sk_common.skc_family, 0);
AT(sock, sk_type, 2);
AT(sock, sk_protocol, 4);

#define DIRECT(first, ...) ___arrow(first, __VA_ARGS__)

// Reads the value that `which` picks. The test has the same list.
#define VALUES(program, READ)                                                                \
	SEC("lsm/file_open")                                                                 \
	int BPF_PROG(program, struct file *file)                                             \
	{                                                                                    \
		struct task_struct *task = bpf_get_current_task_btf();                       \
		switch (which) {                                                             \
		case 0: SEE(READ(task, mm, exe_file, f_inode, i_uid.val)); break;            \
		case 1: SEE(READ(task, mm, exe_file, f_inode, i_ino)); break;                \
		case 2: SEE(READ(task, real_parent, cred, uid.val)); break;                  \
		case 3: SEE(READ(task, parent, comm[0])); break;                             \
		case 4: SEE(READ(task, real_parent, real_parent, tgid)); break;              \
		case 5: SEE(READ(task, real_parent, nsproxy, mnt_ns, ns.inum)); break;       \
		case 6: SEE(READ(task, nsproxy, cgroup_ns, ns.inum)); break;                 \
		case 7: SEE(READ(task, nsproxy, ipc_ns, ns.inum)); break;                    \
		case 8: SEE(READ(task, nsproxy, mnt_ns, ns.inum)); break;                    \
		case 9: SEE(READ(task, nsproxy, net_ns, ns.inum)); break;                    \
		case 10: SEE(READ(task, nsproxy, pid_ns_for_children, ns.inum)); break;      \
		case 11: SEE(READ(task, cred, user_ns, ns.inum)); break;                     \
		case 12: SEE(READ(task, nsproxy, uts_ns, ns.inum)); break;                   \
		case 13: SEE(READ(task, nsproxy, net_ns, net_cookie)); break;                \
		case 14: SEE(READ(task, nsproxy, uts_ns, name.nodename[1])); break;          \
		case 15: SEE(bpf_get_current_cgroup_id()); break;                            \
		case 16: SEE(READ(file, f_path.dentry, d_parent, d_inode, i_mode)); break;   \
		case 17: SEE(READ(file, f_path.dentry, d_parent, d_sb, s_magic)); break;     \
		case 18: SEE(READ(file, f_inode, i_ino)); break;                             \
		case 19: SEE(READ(file, f_inode, i_sb, s_dev)); break;                       \
		case 20: SEE(READ(file, f_inode, i_sb, s_magic)); break;                     \
		}                                                                            \
		return 0;                                                                    \
	}

VALUES(direct, DIRECT)
VALUES(probed, BPF_CORE_READ)

SEC("lsm/file_open")
int BPF_PROG(who)
{
	struct task_struct *task = bpf_get_current_task_btf();

	switch (which) {
	case 0: SEE(task->pid), SEE(task->cred->fsuid.val), SEE(task->cred->fsgid.val); break;
	case 1: SEE(task->cred->euid.val); break;
	case 2: SEE(task->cred->cap_effective.val); break;
	case 3: SEE(task->tgid); break;
	case 4: SEE(task->loginuid.val); break;
	case 5: SEE(bpf_get_current_uid_gid()); break;
	case 6: SEE(bpf_get_current_pid_tgid()); break;
	case 7: bpf_get_current_comm(text[0], 16); break;
	}
	return 0;
}

SEC("lsm/d_instantiate")
int BPF_PROG(nobody)
{
	switch (which) {
	case 0: SEE(bpf_get_current_uid_gid()); break;
	case 1: SEE(bpf_get_current_pid_tgid()); break;
	case 2: bpf_get_current_comm(text[0], 16); break;
	case 3: SEE(BPF_CORE_READ(bpf_get_current_task_btf(), cred, uid.val)); break;
	}
	return 0;
}

SEC("lsm/file_open")
int BPF_PROG(whole_inode, struct file *file)
{
	char copy[200];

	bpf_probe_read_kernel(copy, sizeof(copy), file->f_inode);
	return 0;
}

SEC("lsm/capable")
int BPF_PROG(target_namespace, const struct cred *cred, struct user_namespace *ns)
{
	SEE(BPF_CORE_READ(ns, ns.inum));
	return 0;
}

// As the kernel lays these out.
struct inode___linux {
	long padding;
	union {
		const unsigned int i_nlink;
		unsigned int __i_nlink;
	};
} __attribute__((preserve_access_index));

struct sock_common___linux {
	union {
		__u64 skc_addrpair;
		struct {
			__be32 skc_daddr;
			__be32 skc_rcv_saddr;
		};
	};
} __attribute__((preserve_access_index));

SEC("lsm/file_open")
int BPF_PROG(links, struct file *file)
{
	struct inode___linux *inode = (void *)file->f_inode;

	SEE(inode->__i_nlink), SEE(inode->i_nlink), SEE(file->f_inode->__i_nlink);
	return 0;
}

SEC("lsm/socket_connect")
int BPF_PROG(ends, struct socket *sock)
{
	struct sock_common *common = &sock->sk->__sk_common;

	SEE(common->skc_num), SEE(common->skc_dport);
	if (common->skc_family == 2) {
		SEE(common->skc_rcv_saddr);
		SEE(((struct sock_common___linux *)common)->skc_daddr);
	} else {
		SEE(common->skc_v6_rcv_saddr.in6_u.u6_addr8[15]);
		SEE(BPF_CORE_READ(common, skc_v6_daddr.in6_u.u6_addr32[0]));
	}
	return 0;
}

SEC("lsm/socket_connect")
int BPF_PROG(protocol, struct socket *sock)
{
	SEE(sock->sk->sk_protocol), SEE(sock->sk->sk_type), SEE(sock->sk->__sk_common.skc_family);
	return 0;
}
