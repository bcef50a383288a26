// The parts of Linux's structs that the programs read. Both loaders relocate them.

#include <linux/errno.h>
#include <linux/types.h>
#include <bpf/bpf_helpers.h>

#pragma clang attribute push (__attribute__((preserve_access_index)), apply_to = record)
typedef struct { unsigned val; } kuid_t;
typedef struct { unsigned val; } kgid_t;
struct inode { unsigned short i_mode; unsigned long i_ino; long long i_size; unsigned i_nlink; };
struct qstr { const unsigned char *name; };
struct dentry { struct qstr d_name; struct inode *d_inode; };
struct path { struct dentry *dentry; };
struct file { struct path f_path; struct inode *f_inode; unsigned f_flags, f_mode; };
struct iattr { unsigned ia_valid; unsigned short ia_mode; kuid_t ia_uid; kgid_t ia_gid; long long ia_size; };
struct linux_binprm { struct file *file; const char *filename; };
#pragma clang attribute pop

enum { ATTR_MODE = 1, ATTR_UID = 2, ATTR_GID = 4, ATTR_SIZE = 8 };

// Linux lets no other program on these hooks.
char LICENSE[] SEC("license") = "Dual MIT/GPL";

// A hook's arguments, by position.
#define INODE(n) ((struct inode *)arguments[n])
#define DENTRY(n) ((struct dentry *)arguments[n])
#define PATH(n) ((struct path *)arguments[n])
#define FILE(n) ((struct file *)arguments[n])
#define IATTR(n) ((struct iattr *)arguments[n])
#define BINPRM(n) ((struct linux_binprm *)arguments[n])
#define INT(n) ((unsigned)arguments[n])
#define MODE(n) ((unsigned short)arguments[n])

// The user of a case whose program is on that line of its file.
#define USER_OF(line) (2000 + (line))

// The caller's user, or 0 unless it is a case that is past its preparation.
static __always_inline __u32 user_of_case(void)
{
	__u32 user = bpf_get_current_uid_gid();
	char name[16];

	if (!user)
		return 0;
	bpf_get_current_comm(name, sizeof name);
	return name[0] == '@' ? user : 0;
}
