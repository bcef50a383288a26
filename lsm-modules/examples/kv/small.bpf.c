// Only the first connection may store a value of more than 64 bytes.
#include "kv.h"
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

SEC("lsm/set")
int BPF_PROG(small, struct client *client, const char *key, __u64 size)
{
	return client->id > 1 && size > 64 ? -13 : 0;
}
