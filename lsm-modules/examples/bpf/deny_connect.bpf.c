// Denies connections to the addresses that the host puts in `denied`.
#include "vmlinux.h"
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_endian.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#define EPERM 1
#define AF_INET 2
#define AF_INET6 10

// An IPv4 address is kept as ::ffff:a.b.c.d, so that an IPv6 socket cannot reach it either.
struct address {
	__be32 words[4];
};

// From an address to the number of connections refused.
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1024);
	__type(key, struct address);
	__type(value, __u64);
} denied SEC(".maps");

SEC("lsm/socket_connect")
int BPF_PROG(deny_connect, struct socket *sock, struct sockaddr *address, int addrlen, int ret)
{
	struct address key = {};

	if (ret)
		return ret;
	if (address->sa_family == AF_INET) {
		key.words[2] = bpf_htonl(0xffff);
		key.words[3] = ((struct sockaddr_in *)address)->sin_addr.s_addr;
	} else if (address->sa_family == AF_INET6) {
		if (BPF_CORE_READ_INTO(&key, (struct sockaddr_in6 *)address, sin6_addr))
			return -EPERM;
	} else {
		return 0;
	}

	__u64 *refused = bpf_map_lookup_elem(&denied, &key);
	if (!refused)
		return 0;
	__sync_fetch_and_add(refused, 1);
	return -EPERM;
}

char LICENSE[] SEC("license") = "Dual MIT/GPL";
