/*
 * libsepol, for the benchmark to measure: peer POLICY [QUERIES]
 *
 * Prints the nanoseconds and KiB that loading took. Then, for each number on standard input,
 * makes that many decisions, going round QUERIES, and prints a line.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <sepol/policydb/policydb.h>
#include <sepol/policydb/services.h>

#define MAX_QUERIES 100000

static policydb_t policy;
static sidtab_t sids;
static struct {
	sepol_security_id_t source, target;
	sepol_security_class_t class;
} queries[MAX_QUERIES];

static long status_kib(const char *field)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	long kib = -1;

	while (fgets(line, sizeof line, status))
		if (!strncmp(line, field, strlen(field)))
			kib = atol(line + strlen(field));
	fclose(status);
	return kib;
}

static long long nanos(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

int main(int argc, char **argv)
{
	static char source[9000], target[9000], class[256];
	struct sepol_av_decision decision;
	struct policy_file file;
	long resident = status_kib("VmRSS:"), wanted;
	long long start = nanos(), elapsed;
	size_t count = 0, next = 0;

	policy_file_init(&file);
	file.type = PF_USE_STDIO;
	file.fp = fopen(argv[1], "rb");
	if (!file.fp || policydb_init(&policy) || policydb_read(&policy, &file, 0))
		return 1;
	elapsed = nanos() - start;
	printf("%lld %ld\n", elapsed, status_kib("VmHWM:") - resident);
	if (argc < 3)
		return 0;

	FILE *list = fopen(argv[2], "r");
	if (!list || sepol_sidtab_init(&sids))
		return 1;
	sepol_set_policydb(&policy);
	sepol_set_sidtab(&sids);
	for (; fscanf(list, "%8999s %8999s %255s%*[^\n]", source, target, class) == 3; count++)
		if (count == MAX_QUERIES ||
		    sepol_context_to_sid(source, strlen(source), &queries[count].source) ||
		    sepol_context_to_sid(target, strlen(target), &queries[count].target) ||
		    sepol_string_to_security_class(class, &queries[count].class))
			return 1;

	while (count && !fflush(stdout) && scanf("%ld", &wanted) == 1) {
		for (; wanted > 0; wanted--, next = (next + 1) % count)
			if (sepol_compute_av(queries[next].source, queries[next].target,
					     queries[next].class, ~0u, &decision))
				return 1;
		puts("done");
	}
	return 0;
}
