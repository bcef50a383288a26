// Programs that deny by an argument, each for a user of its own.

#include "kernel.h"

#define PROGRAM(name, hook, forbidden) SEC("lsm/" #hook) int name(__u64 *arguments) { \
	if (user_of_case() != USER_OF(__LINE__) || !(forbidden)) \
		return 0; \
	asm volatile(""); /* A branch, so that Linux's verifier sees the range of the result. */ \
	return -EPERM; \
}

static __always_inline int is_named_sh(const char *path)
{
	char text[64] = {};

	bpf_probe_read_kernel_str(text, sizeof text, path);
	for (int at = 0; at < sizeof text - 4; at++)
		if (text[at] == '/' && text[at + 1] == 's' && text[at + 2] == 'h' && !text[at + 3])
			return 1;
	return 0;
}

PROGRAM(no_file_for_all, inode_create, MODE(2) & 02)
PROGRAM(no_folder_for_all, inode_mkdir, MODE(2) & 02)
PROGRAM(no_o_creat, file_open, FILE(0)->f_flags & 0100)
PROGRAM(no_sh, bprm_check_security, is_named_sh(BINPRM(0)->filename))
PROGRAM(no_new_mode, inode_setattr, IATTR(2)->ia_valid & ATTR_MODE)
