// One object for each CASE_, with a program that is not to be loaded.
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
