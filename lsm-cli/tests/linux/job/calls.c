// Makes, runs or describes the cases of a plan, which it reads from standard input.
//
//   calls make ROOT ATTRIBUTE      Makes each case's files, with their labels in that attribute.
//   calls describe ROOT ATTRIBUTE  Prints each file: CASE PATH INODE NAME=VALUE...
//   calls run ROOT [selinux]       Runs each case in a process of its own: CASE PID RESULT SEEN...
//
// ATTRIBUTE is "-" for no labels. With `selinux`, the process takes the case's context.
// A plan has a line for each case: CASE OPERATION USER FILES_OWNER IS_PRIVILEGED CONTEXT ,PATH,PATH,

#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tree.h"

#define EACH(item, array) for (__typeof__(&*array) item = array; item < array + sizeof array / sizeof *array; item++)
#define MUST(call) do { if ((call) < 0) { fprintf(stderr, "%s: %s: %m\n", this.name, #call); _exit(1); } } while (0)

static struct {
	char name[128], operation[64], context[128], paths[256];
	int user, owner, is_privileged;
} this;
static const char *label_attribute;

// A program that exits at once. It is written out so that its size does not depend on a compiler.
static const struct program { Elf64_Ehdr file; Elf64_Phdr segment; unsigned char code[16]; } program = {
	{
		.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_EXEC, .e_machine = EM_X86_64, .e_version = EV_CURRENT,
		.e_entry = 0x400000 + sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr), .e_ehsize = sizeof(Elf64_Ehdr),
		.e_phoff = sizeof(Elf64_Ehdr), .e_phentsize = sizeof(Elf64_Phdr), .e_phnum = 1,
	},
	{
		.p_type = PT_LOAD, .p_flags = PF_R | PF_X, .p_vaddr = 0x400000, .p_align = 4096,
		.p_filesz = sizeof(struct program), .p_memsz = sizeof(struct program),
	},
	// mov $SYS_exit, %eax; xor %edi, %edi; syscall
	{0xb8, SYS_exit, 0, 0, 0, 0x31, 0xff, 0x0f, 0x05},
};

static void make_file(const struct file *file)
{
	const char *path = file->path;
	char label[64];
	int fd;

	if (!file->mode) {
		MUST(link(file->target, path));
		return;
	} else if (S_ISLNK(file->mode)) {
		MUST(symlink(file->target, path));
	} else if (S_ISREG(file->mode)) {
		MUST(fd = creat(path, 0600));
		MUST(strcmp(file->type_and_level, "exe_t:s0") ? write(fd, "hello", 5) : write(fd, &program, sizeof program));
		close(fd);
	} else if (file != tree) {
		MUST(S_ISDIR(file->mode) ? mkdir(path, 0700) : mknod(path, file->mode, 0));
	}
	MUST(lchown(path, this.owner, this.owner));
	if (!S_ISLNK(file->mode))
		MUST(chmod(path, file->mode & 07777));
	if (strcmp(label_attribute, "-"))
		MUST(lsetxattr(path, label_attribute, label, sprintf(label, "sys_u:object_r:%s", file->type_and_level), 0));
	EACH(attribute, file->attributes)
		if (attribute->name)
			MUST(lsetxattr(path, attribute->name, attribute->value, attribute->size, 0));
}

static void make(void)
{
	EACH(file, tree) {
		char itself[32], below[32];

		sprintf(itself, ",%s,", file->path);
		sprintf(below, ",%s/", file->path);
		if (file == tree || strstr(this.paths, itself) || strstr(this.paths, below))
			make_file(file);
	}
}

static void print_id(const char *name, int id)
{
	printf(id == this.user ? " %s=caller" : " %s=%d", name, id);
}

static int describe_file(const char *path, const struct stat *file, int, struct FTW *)
{
	char label[256] = "", names[1024];
	int length;

	printf("%s %s %lu mode=%o", this.name, path[1] ? path + 2 : path, file->st_ino, file->st_mode);
	print_id("uid", file->st_uid);
	print_id("gid", file->st_gid);
	printf(" links=%lu", file->st_nlink);
	if (!S_ISDIR(file->st_mode))
		printf(" size=%ld", file->st_size);
	if (lgetxattr(path, label_attribute, label, sizeof label - 1) > 0)
		printf(" label=%s", label);
	MUST(length = llistxattr(path, names, sizeof names));
	for (char *name = names; name < names + length; name += strlen(name) + 1)
		if (strcmp(name, label_attribute) && strcmp(name, "security.selinux"))
			printf(" %s=set", name);
	puts("");
	return 0;
}

// Shared with the case's process.
static struct { const char *failed_call; int error; char seen[256]; } *outcome;

// For operations.txt.
#define CWD AT_FDCWD
#define TIMES(accessed, modified) ((struct timespec[]){{5, accessed}, {5, modified}})
#define needs(...)
static long fd, last;
static char buffer[4096], *arguments[] = {"x", NULL};
static const struct open_how how_to_write = {.flags = O_WRONLY};
static const struct sockaddr_un new_socket = {AF_UNIX, "d/new"};

static void show(void)
{
	for (long at = 0; at < last; at++)
		outcome->seen[at] = buffer[at] > ' ' && buffer[at] <= '~' ? buffer[at] : buffer[at] ? '?' : ' ';
}

static void peek(void) { outcome->seen[0] = *(volatile char *)last; }
static void poke(void) { *(volatile char *)last = 'X'; }

// Programs and logs tell the calls that count by this name.
static void start(void) { prctl(PR_SET_NAME, "@case"); }

#define CALL(name, ...) CALL_WITH(#name, SYS_##name, __VA_ARGS__ __VA_OPT__(,) 0, 0, 0, 0, 0, 0)
#define CALL_WITH(name, number, a, b, c, d, e, f, ...) call(name, number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static long call(const char *name, long number, long a, long b, long c, long d, long e, long f)
{
	last = syscall(number, a, b, c, d, e, f);
	if (last == -1) {
		outcome->error = errno;
		outcome->failed_call = name;
		_exit(0);
	}
	return last;
}

static void become_caller(int takes_context)
{
	// Only those that bear on files, since a container may lack others.
	const unsigned long privileges = 1 << CAP_CHOWN | 1 << CAP_DAC_OVERRIDE | 1 << CAP_DAC_READ_SEARCH |
		1 << CAP_FOWNER | 1 << CAP_FSETID | 1 << CAP_SYS_ADMIN | 1 << CAP_MKNOD | 1ul << CAP_SETFCAP | 1ul << CAP_MAC_ADMIN;
	unsigned long held = this.is_privileged ? privileges : 0;
	struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[] = {{held, held}, {held >> 32, held >> 32}};
	int context = takes_context ? open("/proc/self/attr/current", O_WRONLY) : -1;

	MUST(setgroups(1, (gid_t[]){500}));
	MUST(setresgid(this.user, this.user, this.user));
	MUST(prctl(PR_SET_KEEPCAPS, 1));
	MUST(setresuid(this.user, this.user, this.user));
	MUST(syscall(SYS_capset, &header, sets));
	MUST(prctl(PR_SET_DUMPABLE, 1));
	if (takes_context)
		MUST(write(context, this.context, strlen(this.context)));
}

static void run(int takes_context)
{
	int pid, status;

	memset(outcome, 0, sizeof *outcome);
	MUST(pid = fork());
	if (!pid) {
		MUST(chdir(this.name));
		become_caller(takes_context);
#define OPERATION(name, ...) if (!strcmp(this.operation, #name)) { __VA_ARGS__; _exit(0); }
#include "operations.h"
		_exit(1);
	}
	MUST(waitpid(pid, &status, 0));
	printf("%s %d ", this.name, pid);
	if (WIFSIGNALED(status)) {
		printf("SIG%s\n", sigabbrev_np(WTERMSIG(status)));
	} else if (status) {
		fprintf(stderr, "%s could not be run\n", this.name);
		exit(1);
	} else if (outcome->error) {
		printf("%s@%s\n", strerrorname_np(outcome->error), outcome->failed_call);
	} else {
		printf("ok %s\n", outcome->seen);
	}
}

int main(int, char **argv)
{
	int root;

	label_attribute = argv[3];
	outcome = mmap(NULL, sizeof *outcome, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	umask(022);
	MUST(prctl(PR_SET_NAME, "prepare"));
	MUST(root = open(argv[2], O_PATH | O_CLOEXEC));
	while (scanf("%127s %63s %d %d %d %127s %255s", this.name, this.operation, &this.user, &this.owner,
		     &this.is_privileged, this.context, this.paths) == 7) {
		MUST(fchdir(root));
		if (!strcmp(argv[1], "run")) {
			run(argv[3] != NULL);
		} else if (!strcmp(argv[1], "make")) {
			MUST(mkdir(this.name, 0755));
			MUST(chdir(this.name));
			make();
		} else {
			MUST(chdir(this.name));
			MUST(nftw(".", describe_file, 8, FTW_PHYS));
		}
	}
	return !feof(stdin);
}
