// Denies execution of the paths that the host puts in `denied`, and of anything under `prefix`.
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define EPERM 1

// Padded with zeros.
struct path_key {
	char path[256];
};

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, struct path_key);
	__type(value, __u8);
} denied SEC(".maps");

// The host may change it before loading. Empty matches nothing.
volatile const char prefix[64] = "/tmp/";

static __always_inline bool has_prefix(const char *path)
{
	for (int i = 0; i < sizeof(prefix); i++) {
		if (!prefix[i])
			return i > 0;
		if (prefix[i] != path[i])
			return false;
	}
	return true;
}

SEC("lsm/bprm_check_security")
int BPF_PROG(deny_exec, struct linux_binprm *bprm, int ret)
{
	struct path_key key = {};

	if (ret)
		return ret;
	// The resolved path: bprm->filename may be relative, or a symbolic link.
	// One too long to check is denied.
	if (bpf_d_path(&bprm->file->f_path, key.path, sizeof(key.path)) < 0)
		return -EPERM;
	if (has_prefix(key.path) || bpf_map_lookup_elem(&denied, &key))
		return -EPERM;
	return 0;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
