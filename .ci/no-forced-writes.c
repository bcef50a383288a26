// Preloaded, this stands in for a kernel that refuses forced writes, as a default Linux 7.1 does.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/magic.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

ssize_t pwrite64(int file, const void *bytes, size_t len, off64_t at)
{
	struct statfs system;

	if (fstatfs(file, &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
		errno = EIO;
		return -1;
	}
	return syscall(SYS_pwrite64, file, bytes, len, at);
}
