// Policies on strings and lists, for `del` in own.rs. A host's header has these helpers.
#include "vmlinux.h"
#include "../../../../lsm-modules/src/bpf/types/helpers.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define EPERM 1

struct member {
	struct lsm_list_of_str *groups;
} __attribute__((preserve_access_index));

SEC("lsm/del")
int BPF_PROG(prefix, struct member *member, const char *key)
{
	return lsm_starts_with(key, "prod/") ? -EPERM : 0;
}

SEC("lsm/del")
int BPF_PROG(prefix_strncmp, struct member *member, const char *key)
{
	return bpf_strncmp(key, 5, "prod/") ? 0 : -EPERM;
}

SEC("lsm/del")
int BPF_PROG(prefix_and_group, struct member *member, const char *key)
{
	return lsm_starts_with(key, "prod/") && !lsm_contains(member->groups, "ops") ? -EPERM : 0;
}
