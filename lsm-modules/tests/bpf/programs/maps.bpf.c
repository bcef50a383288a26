// Maps, global data and the remaining helpers.
#include "common.h"

WITNESS;

struct pair {
	__u64 first, second;
};

MAP(table, HASH, __u32, struct pair, 2);
MAP(names, HASH, char[16], __u32, 4);
MAP(counts, ARRAY, __u32, __u64, 4);
MAP(scratch, PERCPU_ARRAY, __u32, __u64, 1);
static MAP(grid, ARRAY, __u32, char[3][5], 1);
RING(events, 64);

volatile const int first_setting = 1;
volatile const int second_setting = 2;
int initialised = 40;
const char *words[] = { "alpha", "beta", "gamma" };

SEC("lsm/file_open") int operations(void *ctx)
{
	struct pair value = { 5, 6 }, *found;
	__u32 one = 1, two = 2, three = 3, nine = 9, zero = 0;

	SEE(bpf_map_update_elem(&table, &one, &value, BPF_EXIST));
	SEE(bpf_map_update_elem(&table, &one, &value, BPF_NOEXIST));
	SEE(bpf_map_update_elem(&table, &one, &value, BPF_NOEXIST));
	SEE(bpf_map_update_elem(&table, &two, &value, BPF_ANY));
	SEE(bpf_map_update_elem(&table, &three, &value, BPF_ANY));
	SEE(bpf_map_update_elem(&table, &two, &value, 9));
	SEE(bpf_map_delete_elem(&table, &two));
	SEE(bpf_map_delete_elem(&table, &two));
	if ((found = bpf_map_lookup_elem(&table, &one)))
		found->second += 10;
	SEE(bpf_map_update_elem(&counts, &three, &value, BPF_ANY));
	SEE(bpf_map_update_elem(&counts, &nine, &value, BPF_ANY));
	SEE(bpf_map_delete_elem(&counts, &one));
	SEE(!!bpf_map_lookup_elem(&counts, &nine));
	SEE(!!bpf_map_lookup_elem(&grid, &zero));
	return 0;
}

SEC("lsm/file_open") int globals(void *ctx)
{
	char word[8];

	SEE(first_setting);
	SEE(second_setting);
	SEE(++initialised);
	SEE(bpf_probe_read_kernel_str(word, sizeof(word), words[second_setting & 1]));
	SEE(word[0]);
	bpf_printk("first %s", "literal");
	bpf_printk("%d %04x %llu\n", -3, 0xab, 1ULL << 40);
	bpf_printk("%s", "two\nlines");
	return 0;
}

SEC("lsm/file_open") int BPF_PROG(short_over_long, struct file *file)
{
	char key[16];

	bpf_probe_read_kernel_str(key, sizeof(key), "a-longer-string");
	bpf_probe_read_kernel_str(key, sizeof(key), file->f_path.dentry->d_name.name);
	SEE(!!bpf_map_lookup_elem(&names, key));
	bpf_probe_read_kernel_str(key, sizeof(key), "a-longer-string");
	bpf_d_path(&file->f_path, key, sizeof(key));
	SEE(!!bpf_map_lookup_elem(&names, key));
	return 0;
}

SEC("lsm/file_open") int ring(void *ctx)
{
	__u64 value = 1, *record;

	SEE(bpf_ringbuf_output(&events, &value, 3, 0));
	if ((record = bpf_ringbuf_reserve(&events, 8, 0)))
		bpf_ringbuf_discard(record, 0);
	if ((record = bpf_ringbuf_reserve(&events, 8, 0))) {
		*record += 2;
		bpf_ringbuf_submit(record, 0);
	}
	// Never submitted: its space must come back.
	SEE(!!bpf_ringbuf_reserve(&events, 24, 0));
	SEE(bpf_ringbuf_output(&events, &value, 8, 0));
	return 0;
}

SEC("lsm/file_open") int clock(void *ctx)
{
	SEE(bpf_ktime_get_ns());
	return 0;
}

// Denies if another thread touched its scratch space, or if a key that is always there is not found.
SEC("lsm/file_open") int contend(void *ctx)
{
	__u32 zero = 0;
	__u64 me = bpf_get_current_pid_tgid();
	volatile __u64 *mine = bpf_map_lookup_elem(&scratch, &zero);
	__u64 *total = bpf_map_lookup_elem(&counts, &zero);

	if (!mine || !total)
		return -EPERM;
	*mine = me;
	__sync_fetch_and_add(total, 1);
	if (!bpf_map_lookup_elem(&table, &zero))
		return -EACCES;
	return *mine == me ? 0 : -EPERM;
}
