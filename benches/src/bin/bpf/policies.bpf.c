// The benchmark's policies. main.rs has each as a native module too.
#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define EPERM 1

// Only its owner opens a file.
SEC("lsm/file_open")
int BPF_PROG(two_fields, struct file *file)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return file->f_inode->i_uid.val == task->cred->fsuid.val ? 0 : -EPERM;
}

SEC("lsm/file_open")
int BPF_PROG(two_fields_core_read, struct file *file)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(file, f_inode, i_uid.val) == BPF_CORE_READ(task, cred, fsuid.val) ? 0 : -EPERM;
}

__u64 calls;

// A write takes a program off the quick path.
SEC("lsm/file_open")
int BPF_PROG(two_fields_counted, struct file *file)
{
	struct task_struct *task = bpf_get_current_task_btf();

	calls++;
	return file->f_inode->i_uid.val == task->cred->fsuid.val ? 0 : -EPERM;
}

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} owners SEC(".maps");

// The map gives the error, if any, for opening each owner's files.
SEC("lsm/file_open")
int BPF_PROG(map_lookup, struct file *file)
{
	__u32 owner = file->f_inode->i_uid.val;
	__u32 *errno = bpf_map_lookup_elem(&owners, &owner);

	return errno ? -*errno : -EPERM;
}

// For bpf-idle, which detaches it before it counts.
SEC("lsm/file_permission")
int BPF_PROG(deny_all)
{
	return -EPERM;
}
