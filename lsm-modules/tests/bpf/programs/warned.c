// One object for each CASE_, which loads with a warning, if only on request.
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
void *last;
SEC("lsm/file_open") int BPF_PROG(as_value, struct file *file) { last = file; return 0; }
#endif
