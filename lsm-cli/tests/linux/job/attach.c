// attach OBJECT COMMAND...: attaches an object's programs to the guest's kernel while the command runs.

#include <bpf/libbpf.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int, char **argv)
{
	struct bpf_object *object = getenv("LSM_GUEST") ? bpf_object__open(argv[1]) : NULL;
	struct bpf_program *program;
	int status = 1;

	if (!object || bpf_object__load(object))
		return 1;
	bpf_object__for_each_program(program, object)
		if (!bpf_program__attach(program))
			return 1;
	if (!fork()) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	wait(&status);
	return status != 0;
}
