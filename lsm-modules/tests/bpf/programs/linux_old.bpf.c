// The hook as older kernels had it, with no `idmap`. Read as it stands, this would allow every chmod.
#include "common.h"

SEC("lsm/inode_setattr")
int BPF_PROG(no_chmod, struct dentry *dentry, struct iattr *attr)
{
	if (!dentry || !attr)
		return 0;
	return attr->ia_valid & 1 ? -EPERM : 0;
}
