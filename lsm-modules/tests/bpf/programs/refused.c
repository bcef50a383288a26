// One object for each CASE_, none of which may load.
#include "common.h"

#if CASE_hook
SEC("lsm/sb_mount") int on_mount(void *ctx) { return 0; }
#endif

#if CASE_section
SEC("kprobe/do_exit") int on_exit(void *ctx) { return 0; }
#endif

#if CASE_helper
SEC("lsm/file_open") int kills(void *ctx) { return bpf_send_signal(9); }
#endif

#if CASE_map
MAP(recent, LRU_HASH, int, int, 8);
SEC("lsm/file_open") int allows(void *ctx) { return 0; }
#endif

#if CASE_memory
MAP(huge, ARRAY, int, char[4096], 1 << 20);
SEC("lsm/file_open") int allows(void *ctx) { return 0; }
#endif

#if CASE_field
struct file___linux {
	long f_pos;
} __attribute__((preserve_access_index));
SEC("lsm/file_open") int BPF_PROG(seeks, struct file___linux *file) { return file->f_pos; }
#endif

#if CASE_bitfield
struct linux_binprm___linux {
	unsigned int secureexec : 1;
} __attribute__((preserve_access_index));
SEC("lsm/bprm_check_security") int BPF_PROG(reads, struct linux_binprm___linux *bprm) { return bprm->secureexec; }
#endif

#if CASE_extern
extern int elsewhere;
SEC("lsm/file_open") int reads(void *ctx) { return elsewhere; }
#endif

#if CASE_empty
int unused = 1;
#endif
