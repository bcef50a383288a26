#include "common.h"

SEC("lsm/file_open")
int BPF_PROG(deny_others, struct file *file)
{
	return file->f_inode->i_uid.val == (__u32)bpf_get_current_uid_gid() ? 0 : -EPERM;
}
