// LRU maps, tries, maps of maps and storage, and types for entries that are set from text.
#include "common.h"

WITNESS;
__u32 wanted;

MAP(recent, LRU_HASH, __u32, __u64[2], 4);

SEC("lsm/file_open") int uses(void *ctx)
{
	__u32 key = wanted;

	return bpf_map_lookup_elem(&recent, &key) ? 0 : -EACCES;
}

struct network {
	__u32 bits;
	__u8 address[4];
};
struct prefix {
	__u32 bits;
	char text[32];
};
MAP(networks, LPM_TRIE, struct network, __u32, 64);
MAP(prefixes, LPM_TRIE, struct prefix, int, 4);

SEC("lsm/file_open") int BPF_PROG(by_prefix, struct file *file)
{
	struct prefix key = { 8 * sizeof(key.text) };
	int *result;

	bpf_d_path(&file->f_path, key.text, sizeof(key.text));
	result = bpf_map_lookup_elem(&prefixes, &key);
	return result ? *result : 0;
}

struct rules {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 4);
	__type(key, __u32);
	__type(value, int);
} shared SEC(".maps");
struct {
	__uint(type, BPF_MAP_TYPE_HASH_OF_MAPS);
	__uint(max_entries, 20);
	__type(key, __u32);
	__array(values, struct rules);
} groups SEC(".maps");
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, 3);
	__type(key, __u32);
	__array(values, struct rules);
} listed SEC(".maps") = { .values = { [2] = &shared } };

static int rule(void *outer)
{
	void *inner = bpf_map_lookup_elem(outer, &wanted);
	int *result = inner ? bpf_map_lookup_elem(inner, &(__u32){ 5 }) : 0;

	if (inner)
		bpf_map_update_elem(inner, &(__u32){ 6 }, &wanted, BPF_ANY);
	return result ? *result : 0;
}

SEC("lsm/file_open") int by_group(void *ctx) { return rule(&groups); }
SEC("lsm/file_open") int by_list(void *ctx) { return rule(&listed); }
SEC("lsm/file_open") int changes_groups(void *ctx) { return bpf_map_delete_elem(&groups, &wanted); }

SEC("lsm/file_open") int every_group(void *ctx)
{
	for (__u32 i = 0; i < 100; i++)
		bpf_map_lookup_elem(&groups, &(__u32){ i % wanted });
	return 0;
}

#define STORAGE(name, kind, value_type)               \
	struct {                                      \
		__uint(type, BPF_MAP_TYPE_##kind);    \
		__uint(map_flags, BPF_F_NO_PREALLOC); \
		__type(key, int);                     \
		__type(value, value_type);            \
	} name SEC(".maps")
STORAGE(tasks, TASK_STORAGE, long);
STORAGE(inodes, INODE_STORAGE, char[32768]);

SEC("lsm/file_open") int per_task(void *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	long first = 10, *opens;

	SEE(!!bpf_task_storage_get(&tasks, task, 0, 0));
	opens = bpf_task_storage_get(&tasks, task, &first, BPF_LOCAL_STORAGE_GET_F_CREATE);
	SEE(++*opens);
	if (*opens == 12) {
		SEE(bpf_task_storage_delete(&tasks, task));
		SEE(bpf_task_storage_delete(&tasks, task));
	}
	return 0;
}

// Each file opens once.
SEC("lsm/file_open") int BPF_PROG(per_inode, struct file *file)
{
	char *opens = bpf_inode_storage_get(&inodes, file->f_inode, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	return opens && (*opens)++ ? -EACCES : 0;
}

enum action { ALLOW, AUDIT = 4 };
struct endpoint {
	__be32 address;
	__be16 port;
	__s8 weight;
	enum action action;
	char note[4];
};
MAP(endpoints, HASH, char[8], struct endpoint, 2);
volatile const int verdict;

SEC("lsm/file_open") int constant(void *ctx) { return verdict; }
