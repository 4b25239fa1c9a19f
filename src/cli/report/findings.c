#include "cli/report/findings.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "check/finding.h"
#include "cli/json.h"
#include "cli/quoting.h"
#include "cli/report/frames.h"

void findings_init(struct findings *findings, const struct run_options *options)
{
	*findings = (struct findings){ options, json_object(), json_object() };
}

static char *take_field(char **rest)
{
	char *end = strchr(*rest, FINDING_SEPARATOR);
	char *field = *rest;

	if (!end)
		return NULL;
	*end = '\0';
	*rest = end + 1;
	return field;
}

static bool is_in(const json_t *frame, const char *const *libraries)
{
	for (; *libraries; libraries++)
		if (fnmatch(*libraries, basename(text_at(frame, "module")), 0) == 0)
			return true;
	return false;
}

static bool is_in_rdma_core(const json_t *frame)
{
	static const char *const libraries[] = { "libibverbs.so*", "librdmacm.so*",  "libefa.so*",
						 "libmana.so*",    "lib*-rdmav*.so", NULL };

	return is_in(frame, libraries);
}

/* Of the frames inside rdma-core, only the function that the program called is kept. */
static void add_frames(json_t *stack, const char *module, uint64_t offset)
{
	frames_append(stack, module, offset);
	while (is_in_rdma_core(json_array_get(stack, 0)) &&
	       is_in_rdma_core(json_array_get(stack, 1)))
		json_array_remove(stack, 0);
}

/* The stack of the call itself is "stack", and the others are in "related". */
static void parse_stacks(char *rest, json_t *finding)
{
	json_t *stack = NULL;
	char *field;

	while ((field = take_field(&rest))) {
		if (field[0] == '#') {
			uint64_t offset = strtoull(field + 1, &field, 16);

			if (stack && *field == ' ')
				add_frames(stack, field + 1, offset);
		} else if (strcmp(field, "called") == 0) {
			stack = json_object_get(finding, "stack");
		} else {
			json_t *related =
				json_pack("{so s[]}", "action", quoting_json(field), "stack");

			stack = json_object_get(related, "stack");
			if (json_array_append_new(json_object_get(finding, "related"), related))
				return;
		}
	}
}

json_t *finding_parse(char *message)
{
	char *fields[FINDING_FIELD_COUNT];
	const struct rule_text *text;
	struct user_error unused;
	json_t *finding;
	int rule;

	for (size_t i = 0; i < FINDING_FIELD_COUNT; i++)
		if (!(fields[i] = take_field(&message)))
			return NULL;
	rule = word_choose(word_from(fields[FINDING_FIELD_KIND]), NAMES_IN(rule_texts, RULE_COUNT),
			   "", &unused);
	if (rule < 0)
		return NULL;
	text = &rule_texts[rule];
	finding = json_pack("{ss ss si so so sI so s[] s[]}", "kind", text->name, "severity",
			    strcmp(fields[FINDING_FIELD_SEVERITY], "error") == 0 ? "error" : "note",
			    "count", 1, "message", quoting_json(fields[FINDING_FIELD_MESSAGE]),
			    "program", quoting_json(fields[FINDING_FIELD_PROGRAM]), "pid",
			    strtoll(fields[FINDING_FIELD_PID], NULL, 10), "host",
			    fields[FINDING_FIELD_HOST][0] ? quoting_json(fields[FINDING_FIELD_HOST])
							  : json_null(),
			    "stack", "related");
	if (!finding)
		return NULL;
	if (text->rule && !fields[FINDING_FIELD_CAUSE][0]) {
		json_object_set_new(finding, "rule", json_string(text->rule));
		json_object_set_new(finding, "fix", json_string(text->fix));
	}
	parse_stacks(message, finding);
	return finding;
}

static bool is_error(const json_t *finding)
{
	return strcmp(text_at(finding, "severity"), "error") == 0;
}

/* Without debugging information, a function that the compiler has cloned is "NAME.constprop.0". */
static bool is_named(const char *symbol, const char *function)
{
	size_t length = strlen(function);

	return strncmp(symbol, function, length) == 0 && (!symbol[length] || symbol[length] == '.');
}

static bool stack_has(const json_t *stack, const char *function)
{
	const json_t *frame;
	size_t i;

	json_array_foreach(stack, i, frame)
		if (is_named(text_at(frame, "function"), function))
			return true;
	return false;
}

static bool involves(const json_t *finding, const char *function)
{
	const json_t *related;
	size_t i;

	json_array_foreach(json_object_get(finding, "related"), i, related)
		if (stack_has(json_object_get(related, "stack"), function))
			return true;
	return stack_has(json_object_get(finding, "stack"), function);
}

static bool is_chosen(const struct finding_choices *choices, const json_t *finding)
{
	for (const struct finding_choice *choice = choices->items;
	     choice < choices->items + choices->count; choice++)
		if (strcmp(rule_texts[choice->rule].name, text_at(finding, "kind")) == 0 &&
		    (!choice->function || involves(finding, choice->function)))
			return true;
	return false;
}

/* The innermost frame that is outside rdma-core, or else NULL. */
static const json_t *caller_of(const json_t *finding)
{
	const json_t *frame;
	size_t i;

	json_array_foreach(json_object_get(finding, "stack"), i, frame)
		if (!is_in_rdma_core(frame))
			return frame;
	return NULL;
}

static bool is_probe(const json_t *finding)
{
	static const char *const libraries[] = { "libfabric.so*", "lib*-fi.so", "libuc[pst]*.so*",
						 NULL };
	const char *kind = text_at(finding, "kind");

	return !is_error(finding) && is_in(caller_of(finding), libraries) &&
	       (strcmp(kind, rule_texts[RULE_REFUSED].name) == 0 ||
		strcmp(kind, rule_texts[RULE_CQ_TOO_SMALL].name) == 0);
}

/*
 * Findings are the same if they differ only in their processes and their numbers. Without
 * `has_whole_stacks`, only the innermost call counts.
 */
static char *key_of(const json_t *finding, bool has_whole_stacks)
{
	char *key = NULL;
	size_t length;
	FILE *out = open_memstream(&key, &length);

	if (!out)
		return NULL;
	fprintf(out, "%s %s %s ", text_at(finding, "kind"), text_at(finding, "severity"),
		text_at(finding, "program"));
	for (const char *next = text_at(finding, "message"); *next; next++)
		if (isdigit((unsigned char)*next))
			next += strspn(next, "0123456789abcdefx") - 1;
		else
			fputc(*next, out);
	if (has_whole_stacks) {
		json_dumpf(json_object_get(finding, "stack"), out, JSON_COMPACT);
		json_dumpf(json_object_get(finding, "related"), out, JSON_COMPACT);
	} else if (caller_of(finding)) {
		frame_print(caller_of(finding), out);
	}
	fclose(out);
	return key;
}

static void merge(json_t *by_key, json_t *finding, bool has_whole_stacks)
{
	char *key = key_of(finding, has_whole_stacks);
	json_t *earlier = json_object_get(by_key, key);

	if (earlier)
		json_object_set_new(
			earlier, "count",
			json_integer(integer_at(earlier, "count") + integer_at(finding, "count")));
	else
		json_object_set_new_nocheck(by_key, key ? key : "", json_copy(finding));
	free(key);
}

bool findings_add(struct findings *findings, json_t *finding)
{
	if (is_chosen(&findings->options->ignored, finding))
		return false;
	if (is_chosen(&findings->options->errors, finding))
		json_object_set_new(finding, "severity", json_string("error"));
	merge(is_probe(finding) ? findings->probes : findings->by_key, finding, true);
	return !is_probe(finding);
}

static void list_those(json_t *from, bool are_errors, json_t *list)
{
	const char *key;
	json_t *finding;

	json_object_foreach(from, key, finding)
		if (is_error(finding) == are_errors)
			json_array_append(list, finding);
}

json_t *findings_list(const struct findings *findings, bool has_failed)
{
	json_t *list = json_array();

	list_those(findings->by_key, true, list);
	list_those(findings->by_key, false, list);
	if (has_failed)
		list_those(findings->probes, false, list);
	return list;
}

json_t *findings_abridge(const json_t *list)
{
	json_t *abridged = json_array();
	json_t *by_key = json_object();
	json_t *finding;
	size_t i;

	json_array_foreach(list, i, finding)
		merge(by_key, finding, is_error(finding));
	list_those(by_key, true, abridged);
	list_those(by_key, false, abridged);
	json_decref(by_key);
	return abridged;
}

bool findings_have_error(const struct findings *findings)
{
	const char *key;
	json_t *finding;

	json_object_foreach(findings->by_key, key, finding)
		if (is_error(finding))
			return true;
	return false;
}

/* Prints text that came from a process, escaped, or nothing at all if it is empty. */
static void print_between(const char *before, const char *text, const char *after, FILE *out)
{
	if (!text[0])
		return;
	fputs(before, out);
	quoting_write_plain(text, out);
	fputs(after, out);
}

static void print_stack(const char *action, const json_t *stack, FILE *out)
{
	const json_t *frame;
	size_t i;

	if (json_array_size(stack))
		print_between("  ", action, " at:\n", out);
	json_array_foreach(stack, i, frame) {
		fprintf(out, "    #%zu ", i);
		frame_print(frame, out);
		fputc('\n', out);
	}
}

void finding_print_fully(const json_t *finding, FILE *out)
{
	const json_t *related;
	size_t i;

	fprintf(out, "verbsim: %s [%s] in process %lld: ", text_at(finding, "severity"),
		text_at(finding, "kind"), integer_at(finding, "pid"));
	print_between("on ", text_at(finding, "host"), ", ", out);
	quoting_write_plain(text_at(finding, "message"), out);
	fputc('\n', out);
	if (text_at(finding, "rule")[0])
		fprintf(out, "  rule: %s\n  fix: %s\n", text_at(finding, "rule"),
			text_at(finding, "fix"));
	print_stack("called", json_object_get(finding, "stack"), out);
	json_array_foreach(json_object_get(finding, "related"), i, related)
		print_stack(text_at(related, "action"), json_object_get(related, "stack"), out);
}

/* The innermost frame outside the libraries of RDMA and MPI, if the stack reaches that far. */
static const json_t *place_of(const json_t *finding)
{
	static const char *const libraries[] = {
		"libfabric.so*", "lib*-fi.so", "libuc[pst]*.so*", "libmpi*.so*", "libopen-pal.so*",
		"mca_*.so",      NULL
	};
	const json_t *frame;
	size_t i;

	json_array_foreach(json_object_get(finding, "stack"), i, frame)
		if (!is_in_rdma_core(frame) && !is_in(frame, libraries))
			return frame;
	return caller_of(finding);
}

static void print_place(const json_t *finding, FILE *out)
{
	const json_t *related = json_array_get(json_object_get(finding, "related"), 0);
	const json_t *frame = place_of(finding);

	if (frame)
		fputs(" at ", out);
	else if ((frame = place_of(related)))
		print_between(", ", text_at(related, "action"), " at ", out);
	if (frame)
		frame_print(frame, out);
}

void finding_print_briefly(const json_t *finding, FILE *out)
{
	fprintf(out, "%s [%s] in ", text_at(finding, "severity"), text_at(finding, "kind"));
	quoting_write_plain(text_at(finding, "program"), out);
	fprintf(out, " (process %lld", integer_at(finding, "pid"));
	print_between(" on ", text_at(finding, "host"), "", out);
	if (integer_at(finding, "count") > 1)
		fprintf(out, ", and %lld more", integer_at(finding, "count") - 1);
	fputc(')', out);
	print_place(finding, out);
	fputs(": ", out);
	quoting_write_plain(text_at(finding, "message"), out);
}
