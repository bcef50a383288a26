// The files that operations can name. A folder comes before what is in it.

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#define ACL(entries) struct { struct posix_acl_xattr_header header; struct posix_acl_xattr_entry entry[entries]; }
#define ANYONE ACL_UNDEFINED_ID

static const ACL(5) acl = {{POSIX_ACL_XATTR_VERSION}, {
	{ACL_USER_OBJ, 6, ANYONE}, {ACL_USER, 6, 777}, {ACL_GROUP_OBJ, 4, ANYONE}, {ACL_MASK, 6, ANYONE}, {ACL_OTHER, 4, ANYONE},
}};
static const ACL(3) open_acl = {{POSIX_ACL_XATTR_VERSION}, {
	{ACL_USER_OBJ, 7, ANYONE}, {ACL_GROUP_OBJ, 7, ANYONE}, {ACL_OTHER, 7, ANYONE},
}};
static const struct vfs_cap_data file_capability = {VFS_CAP_REVISION_2, {{1 << CAP_NET_RAW}}};

#define TEXT(name) {name, "a", 1}
#define VALUE(name, value) {name, &value, sizeof value}

// A regular file holds "hello", or a program if its type is exe_t.
static const struct file {
	const char *path;
	// With no mode, it is another name for `target`.
	mode_t mode;
	const char *type_and_level;
	struct { const char *name; const void *value; size_t size; } attributes[2];
	const char *target;
} tree[] = {
	{".",        S_IFDIR | 0755,  "top_t:s0"},
	{"d",        S_IFDIR | 0755,  "dir_t:s0"},
	{"d/f",      S_IFREG | 0644,  "file_t:s0", {TEXT("user.a")}},
	{"d/g",      S_IFREG | 0644,  "file2_t:s0"},
	{"d/w",      S_IFREG | 0666,  "file_t:s0", {TEXT("user.a")}},
	{"d/z",      S_IFREG | 0000,  "file_t:s0", {TEXT("user.a")}},
	{"d/suid",   S_IFREG | 04777, "file_t:s0"},
	{"d/sgid",   S_IFREG | 02777, "file_t:s0"},
	{"d/cap",    S_IFREG | 0777,  "file_t:s0", {VALUE("security.capability", file_capability)}},
	{"d/acl",    S_IFREG | 0664,  "file_t:s0", {VALUE("system.posix_acl_access", acl)}},
	{"d/t",      S_IFREG | 0644,  "file_t:s0", {TEXT("trusted.a"), TEXT("security.a")}},
	{"d/bad",    S_IFREG | 0644,  "nosuch_t:s0"},
	{"d/hi",     S_IFREG | 0644,  "file_t:s0:c1"},
	{"d/x",      S_IFREG | 0755,  "exe_t:s0"},
	{"d/xo",     S_IFREG | 0711,  "exe_t:s0"},
	{"d/xn",     S_IFREG | 0644,  "exe_t:s0"},
	{"d/p",      S_IFIFO | 0644,  "fifo_t:s0"},
	{"d/l",      S_IFLNK,         "lnk_t:s0", .target = "f"},
	{"d/sh",     S_IFLNK,         "lnk_t:s0", .target = "x"},
	{"d/dangle", S_IFLNK,         "lnk_t:s0", .target = "new"},
	{"d/s",      S_IFDIR | 0755,  "sub_t:s0"},
	{"d/s/f",    S_IFREG | 0644,  "file_t:s0"},
	{"d/s2",     S_IFDIR | 0755,  "sub2_t:s0"},
	{"e",        S_IFDIR | 0755,  "dir2_t:s0"},
	{"e/g",      S_IFREG | 0644,  "file2_t:s0"},
	{"e/s",      S_IFDIR | 0755,  "sub2_t:s0"},
	{"e/l",      S_IFLNK,         "lnk_t:s0", .target = "../d/f"},
	{"e/h",                                   .target = "d/f"},
	{"k",        S_IFDIR | 01777, "dir_t:s0"},
	{"k/f",      S_IFREG | 0666,  "file_t:s0"},
	{"z",        S_IFDIR | 0700,  "dir_t:s0"},
	{"z/f",      S_IFREG | 0644,  "file_t:s0"},
	{"sg",       S_IFDIR | 02777, "dir_t:s0"},
	{"hi",       S_IFDIR | 0755,  "dir2_t:s0:c1"},
	{"da",       S_IFDIR | 0777,  "dir_t:s0", {VALUE("system.posix_acl_default", acl)}},
	{"dw",       S_IFDIR | 0777,  "dir_t:s0", {VALUE("system.posix_acl_default", open_acl)}},
};
