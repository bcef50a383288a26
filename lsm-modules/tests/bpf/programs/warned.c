// One object for each CASE_, which loads with a warning.
#include "common.h"

SEC("lsm/file_open") int BPF_PROG(always, struct file *file) { return 0; }

#if CASE_optional
SEC("?lsm/file_open") int BPF_PROG(spare, struct file *file) { return -EPERM; }
#endif

#if CASE_mixed
struct task_struct___linux {
	unsigned int in_execve : 1;
} __attribute__((preserve_access_index));
SEC("tracepoint/sched/sched_process_exit") int tidy(struct task_struct___linux *task) { return task->in_execve; }
SEC("of/no/known/type") int odd(void *ctx) { return 0; }
#endif

#if CASE_pointers
MAP(trusted, HASH, __u64, __u64, 8);
void *last;
SEC("lsm/file_open") int BPF_PROG(as_key, struct file *file) { return !bpf_map_lookup_elem(&trusted, &file); }
SEC("lsm/file_open") int BPF_PROG(as_value, struct file *file) { last = file; return 0; }
SEC("lsm/file_open") int BPF_PROG(by_size, struct file *file)
{
	return !bpf_map_lookup_elem(&trusted, &(__u64){ file->f_inode->i_size });
}
#endif
