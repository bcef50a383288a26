// The helpers that need no task.
#include "common.h"

WITNESS;
MAP(table, HASH, __u32, __u64[2], 8);
MAP(array, ARRAY, __u32, __u32, 3);
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, 4);
	__uint(value_size, 4);
} events SEC(".maps");

static long add(__u32 index, void *sum)
{
	*(long *)sum += index;
	return index == 4;
}

static long nest(__u32 index, void *sum)
{
	bpf_loop(3, add, sum, 0);
	return 0;
}

SEC("lsm/file_open") int loops(void *ctx)
{
	long sum = 0;

	SEE(bpf_loop(3, add, &sum, 0));
	SEE(sum);
	SEE(bpf_loop(100, add, &sum, 0));
	SEE(sum);
	SEE(bpf_loop(2, nest, &sum, 0));
	SEE(sum);
	SEE(bpf_loop(0, add, &sum, 0));
	SEE(bpf_loop(1, add, &sum, 1));
	SEE(bpf_loop((1 << 23) + 1, add, &sum, 0));
	return 0;
}

static long idle(__u32 index, void *unused) { return 0; }
SEC("lsm/file_open") int spins(void *ctx) { return !bpf_loop(1 << 23, idle, 0, 0); }

static long again(__u32 index, void *unused) { return bpf_loop(1, again, 0, 0); }
SEC("lsm/file_open") int recurses(void *ctx) { return !again(0, 0); }

SEC("lsm/file_open") int strays(void *ctx) { return !bpf_loop(1, add, 0, 0); }

// Replaces the value of an even key, which moves it, and deletes an odd key.
static long sift(void *map, __u32 *key, __u64 *value, long *sum)
{
	__u64 new[2] = { *key };

	*sum += *key * 100 + *value;
	*key & 1 ? bpf_map_delete_elem(map, key) : bpf_map_update_elem(map, key, new, BPF_EXIST);
	return 0;
}

static long number(void *map, __u32 *key, __u32 *value, void *unused)
{
	*value = *key + 7;
	return *key == 1;
}

SEC("lsm/file_open") int visits(void *ctx)
{
	long sum = 0;

	SEE(bpf_for_each_map_elem(&table, sift, &sum, 0));
	SEE(sum);
	SEE(bpf_for_each_map_elem(&array, number, 0, 0));
	SEE(bpf_for_each_map_elem(&array, number, 0, 1));
	return 0;
}

SEC("lsm/file_open") int BPF_PROG(compares, struct file *file)
{
	char path[16], unended[2] = "ab";

	bpf_d_path(&file->f_path, path, sizeof(path));
	SEE(bpf_strncmp(path, sizeof(path), "/etc/motd"));
	SEE(bpf_strncmp(path, 5, "/etc/passwd"));
	SEE(bpf_strncmp(path, sizeof(path), "/etc/"));
	SEE(bpf_strncmp(path, sizeof(path), "/etc/motd.d"));
	SEE(bpf_strncmp(path, sizeof(path), "/\xff"));
	SEE(bpf_strncmp(unended, sizeof(unended), "abc"));
	return 0;
}

SEC("lsm/file_open") int reports(void *ctx)
{
	__u64 before = bpf_ktime_get_ns(), words[13] = {};

	SEE(bpf_ktime_get_boot_ns() >= before);
	SEE(bpf_perf_event_output(ctx, &events, BPF_F_CURRENT_CPU, "first", 5));
	SEE(bpf_perf_event_output(ctx, &events, 0, "second", 6));
	SEE(bpf_perf_event_output(ctx, &events, 1 << 30, "lost", 4));
	SEE(bpf_perf_event_output(ctx, &events, 1ULL << 32, "lost", 4));
	SEE(bpf_trace_vprintk("%d", 3, words, sizeof(words)));
	bpf_printk("%d %d %d %d %s", 1, 2, 3, 4, "five");
	return 0;
}

SEC("lsm/inode_getattr") int BPF_PROG(unset_buffer, const struct path *path)
{
	bpf_d_path((struct path *)path, 0, 64);
	return 0;
}
