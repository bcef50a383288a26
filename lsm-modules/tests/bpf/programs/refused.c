// One object for each CASE_, none of which may load.
#include "common.h"

#if CASE_hook
SEC("lsm/sb_mount") int on_mount(void *ctx) { return 0; }
#endif

#if CASE_section
SEC("kprobe/do_exit") int on_exit(void *ctx) { return 0; }
#endif

#if CASE_helper
SEC("lsm/file_open") int kills(void *ctx) { return bpf_send_signal(9); }
#endif

#if CASE_map
MAP(recent, PERCPU_HASH, int, int, 8);
SEC("lsm/file_open") int allows(void *ctx) { return 0; }
#endif

#if CASE_memory
MAP(huge, ARRAY, int, char[4096], 1 << 20);
SEC("lsm/file_open") int allows(void *ctx) { return 0; }
#endif

#if CASE_field
struct file___linux {
	long f_pos;
} __attribute__((preserve_access_index));
SEC("lsm/file_open") int BPF_PROG(seeks, struct file___linux *file) { return file->f_pos; }
#endif

#if CASE_bitfield
struct linux_binprm___linux {
	unsigned int secureexec : 1;
} __attribute__((preserve_access_index));
SEC("lsm/bprm_check_security") int BPF_PROG(reads, struct linux_binprm___linux *bprm) { return bprm->secureexec; }
#endif

#if CASE_extern
extern int elsewhere;
SEC("lsm/file_open") int reads(void *ctx) { return elsewhere; }
#endif

#if CASE_everything
struct file___linux {
	long f_pos;
} __attribute__((preserve_access_index));
MAP(recent, PERCPU_HASH, int, int, 8);
SEC("lsm/file_opne") int mistyped(void *ctx) { return bpf_get_current_pid_tgid() + bpf_jiffies64(); }
SEC("lsm/sb_mount") int on_mount(void *ctx) { return 0; }
SEC("kprobe/do_exit") int on_exit(void *ctx) { return 0; }
SEC("lsm/file_open") int BPF_PROG(twice, struct file___linux *file)
{
	return bpf_send_signal(9) + bpf_send_signal(15) + file->f_pos + !bpf_map_lookup_elem(&recent, &(int){});
}
#endif

#if CASE_parameters
SEC("lsm/inode_unlink") int BPF_PROG(direct, struct dentry *dentry) { return dentry->d_name.len; }
SEC("lsm/file_open") int BPF_PROG(probed, struct inode *inode) { return BPF_CORE_READ(inode, i_uid.val); }
#endif

#if CASE_addresses
MAP(vetted, HASH, __u64, __u64, 8);
SEC("lsm/file_open") int BPF_PROG(as_key, struct file *file)
{
	return bpf_map_lookup_elem(&vetted, &(__u64){ (__u64)file->f_inode }) ? 0 : -EACCES;
}
SEC("lsm/file_permission") int BPF_PROG(as_number, __u64 mask) { return mask < 64 ? -EACCES : 0; }
SEC("lsm/file_open") int BPF_PROG(by_size, struct file *file)
{
	return bpf_map_lookup_elem(&vetted, &(__u64){ file->f_inode->i_size }) ? 0 : -EACCES;
}
#endif

#if CASE_offsets
struct kernel_file {
	long f_links[2];
	unsigned f_lock, f_mode;
};
SEC("lsm/file_open") int BPF_PROG(no_writes, struct kernel_file *file) { return file->f_mode & 2 ? -EPERM : 0; }
#endif

#if CASE_callback
void *volatile function;
SEC("lsm/file_open") int loops(void *ctx) { return bpf_loop(1, function, 0, 0); }
#endif

#if CASE_empty
int unused = 1;
#endif
