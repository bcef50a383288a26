// Counts each use of an access control list, and denies those of a default one.
#include "common.h"

int runs;

static int judge(const char *name)
{
	runs++;
	return name[sizeof "system.posix_acl_" - 1] == 'd' ? -EACCES : 0;
}

#define ON(hook, ...) SEC("lsm/" #hook) int BPF_PROG(hook, __VA_ARGS__, const char *name) { return judge(name); }

ON(inode_get_acl, void *idmap, struct dentry *dentry)
ON(inode_set_acl, void *idmap, struct dentry *dentry)
ON(inode_post_set_acl, struct dentry *dentry)
ON(inode_remove_acl, void *idmap, struct dentry *dentry)
