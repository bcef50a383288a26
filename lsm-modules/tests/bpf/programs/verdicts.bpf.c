// Results and faults.
#include "common.h"

MAP(pairs, ARRAY, __u32, __u64, 2);
MAP(table, HASH, __u32, __u64, 2);
volatile const int constant = 7;
int result;
int later_runs;
volatile long knob;

SEC("lsm/file_open") int chosen(void *ctx) { return result; }

SEC("lsm/file_open") int later(void *ctx)
{
	later_runs++;
	return 0;
}

SEC("lsm/file_release") int on_release(void *ctx)
{
	later_runs++;
	return -EACCES;
}

SEC("lsm/file_open") int spins(void *ctx)
{
	while (!knob)
		;
	return 0;
}

SEC("lsm/file_open") int null_value(void *ctx)
{
	__u32 key = 1;
	return *(__u64 *)bpf_map_lookup_elem(&table, &key);
}

SEC("lsm/file_open") int next_value(void *ctx)
{
	__u32 key = 0;
	volatile __u64 *value = bpf_map_lookup_elem(&pairs, &key);
	return value ? value[knob + 1] : 0;
}

SEC("lsm/file_open") int BPF_PROG(writes_argument, struct file *file)
{
	file->f_flags = 0;
	return 0;
}

SEC("lsm/file_open") int writes_constant(void *ctx)
{
	*(volatile int *)&constant = 8;
	return 0;
}

SEC("lsm/file_open") int past_context(__u64 *ctx) { return ctx[2]; }

SEC("lsm/file_open") int not_a_map(void *ctx)
{
	__u32 key = 0;
	return !!bpf_map_lookup_elem(&key, &key);
}

SEC("lsm/file_open") int overruns_buffer(void *ctx)
{
	char comm[16];
	return bpf_get_current_comm(comm, 4096);
}

static __noinline int recurse(long depth)
{
	volatile long kept = depth;
	return depth == knob ? 0 : recurse(depth + 1) + (kept != depth);
}

SEC("lsm/file_open") int recurses(void *ctx) { return recurse(1); }
