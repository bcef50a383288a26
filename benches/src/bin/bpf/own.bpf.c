// The same policies, on the hooks in own.rs. CO-RE finds the fields there.
#include "vmlinux.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define EPERM 1

struct client {
	__u32 user;
} __attribute__((preserve_access_index));

struct document {
	__u32 owner;
} __attribute__((preserve_access_index));

SEC("lsm/open")
int BPF_PROG(two_fields, struct client *client, struct document *document)
{
	return document->owner == client->user ? 0 : -EPERM;
}

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, __u32);
	__type(value, __u32);
} owners SEC(".maps");

SEC("lsm/open")
int BPF_PROG(map_lookup, struct client *client, struct document *document)
{
	__u32 owner = document->owner;
	__u32 *errno = bpf_map_lookup_elem(&owners, &owner);

	return errno ? -*errno : -EPERM;
}
