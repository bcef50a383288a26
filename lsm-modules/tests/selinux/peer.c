/*
 * Answers from libsepol and libselinux, for the tests to compare with. It reads files only.
 *
 *   peer rules POLICY        prints "source target class name" for each transition rule
 *   peer transition POLICY   reads "scontext tcontext class name", where "-" is no name
 *   peer port POLICY         reads "protocol port"
 *   peer label FILE          reads "mode path", the path in hex
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <selinux/label.h>
#include <sepol/debug.h>
#include <sepol/policydb/policydb.h>
#include <sepol/policydb/services.h>

static policydb_t policy;
static sidtab_t sids;
static char a[9000], b[9000], class_name[256], name[256];

static void need(int ok, const char *what)
{
	if (!ok) {
		fprintf(stderr, "peer: %s failed\n", what);
		exit(1);
	}
}

static void print_rule(unsigned source, unsigned target, unsigned class, const char *file_name)
{
	printf("%s %s %s %s\n", policy.p_type_val_to_name[source - 1],
	       policy.p_type_val_to_name[target - 1], policy.p_class_val_to_name[class - 1], file_name);
}

static int type_rule(avtab_key_t *key, avtab_datum_t *datum, void *unused)
{
	if (key->specified & AVTAB_TRANSITION)
		print_rule(key->source_type, key->target_type, key->target_class, "-");
	return 0;
}

static int range_rule(hashtab_key_t key, hashtab_datum_t datum, void *unused)
{
	range_trans_t *rule = (range_trans_t *)key;

	print_rule(rule->source_type, rule->target_type, rule->target_class, "-");
	return 0;
}

static int name_rule(hashtab_key_t key, hashtab_datum_t datum, void *unused)
{
	filename_trans_key_t *rule = (filename_trans_key_t *)key;
	ebitmap_node_t *node;
	unsigned bit;

	for (filename_trans_datum_t *group = datum; group; group = group->next)
		ebitmap_for_each_positive_bit(&group->stypes, node, bit)
			print_rule(bit + 1, rule->ttype, rule->tclass, rule->name);
	return 0;
}

static void print_context(sepol_security_id_t sid)
{
	char *text;
	size_t len;

	need(!sepol_sid_to_context(sid, &text, &len), "sepol_sid_to_context");
	puts(text);
	free(text);
}

/* sepol_transition_sid takes no name, so the name is looked up in libsepol's own table. */
static void transition(void)
{
	sepol_security_id_t source, target, new;
	sepol_security_class_t class;

	need(!sepol_context_to_sid(a, strlen(a), &source), a);
	need(!sepol_context_to_sid(b, strlen(b), &target), b);
	need(!sepol_string_to_security_class(class_name, &class), class_name);
	if (sepol_transition_sid(source, target, class, &new)) {
		puts("invalid");
		return;
	}
	context_struct_t context = *sepol_sidtab_search(&sids, new);
	filename_trans_key_t key = { sepol_sidtab_search(&sids, target)->type, class, name };
	filename_trans_datum_t *group = hashtab_search(policy.filename_trans, (hashtab_key_t)&key);
	while (group && !ebitmap_get_bit(&group->stypes, sepol_sidtab_search(&sids, source)->type - 1))
		group = group->next;
	if (group) {
		context.type = group->otype;
		need(!sepol_sidtab_context_to_sid(&sids, &context, &new), "adding a context");
	}
	print_context(new);
}

static void labels(const char *path)
{
	struct selinux_opt option = { SELABEL_OPT_PATH, path };
	struct selabel_handle *handle = selabel_open(SELABEL_CTX_FILE, &option, 1);
	char *context;
	int mode;

	need(handle != NULL, "selabel_open");
	while (scanf("%d %8999s", &mode, a) == 2) {
		size_t len = 0;
		while (sscanf(a + 2 * len, "%2hhx", (unsigned char *)b + len) == 1)
			len++;
		b[len] = 0;
		puts(selabel_lookup_raw(handle, &context, b, mode) ? "<<none>>" : context);
	}
}

int main(int argc, char **argv)
{
	struct policy_file file;
	unsigned protocol, port;
	sepol_security_id_t sid;

	need(argc == 3, "reading the arguments");
	if (!strcmp(argv[1], "label")) {
		labels(argv[2]);
		return 0;
	}
	policy_file_init(&file);
	file.type = PF_USE_STDIO;
	file.fp = fopen(argv[2], "rb");
	need(file.fp && !policydb_init(&policy) && !policydb_read(&policy, &file, 0), "loading");
	need(!policydb_load_isids(&policy, &sids), "loading the initial SIDs");
	sepol_set_policydb(&policy);
	sepol_set_sidtab(&sids);
	sepol_debug(0);

	if (!strcmp(argv[1], "rules")) {
		avtab_map(&policy.te_avtab, type_rule, NULL);
		avtab_map(&policy.te_cond_avtab, type_rule, NULL);
		hashtab_map(policy.range_tr, range_rule, NULL);
		hashtab_map(policy.filename_trans, name_rule, NULL);
	} else if (!strcmp(argv[1], "port")) {
		while (scanf("%u %u", &protocol, &port) == 2) {
			need(!sepol_port_sid(0, 0, protocol, port, &sid), "sepol_port_sid");
			print_context(sid);
		}
	} else {
		while (scanf("%8999s %8999s %255s %255s", a, b, class_name, name) == 4)
			transition();
	}
	return 0;
}
