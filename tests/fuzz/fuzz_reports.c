/* The findings and trace records that processes give the command. */
#include <stdlib.h>

#include "check/finding.h"
#include "cli/report/findings.h"
#include "cli/trace/arrows.h"
#include "cli/trace/spans.h"
#include "fuzz/input.h"
#include "support/suite.h"

enum {
	MESSAGE_SIZE = 256,
	RECORD_LIMIT = 48,
};

static json_t *parse_a_finding(void)
{
	static const char *const stack_fields[] = { "called", "registered",          "#10 /missing",
						    "#",      "#ffffffffffffffff /", "" };
	char message[MESSAGE_SIZE];
	int length = snprintf(message, sizeof(message),
			      "%s\x1f%s\x1f\x1f%u\x1fname\x1fhost1\x1fQP 7\x1f",
			      rule_texts[fuzz_below(RULE_COUNT)].name,
			      fuzz_one_in(2) ? "error" : "note", fuzz_below(UINT32_MAX));

	for (unsigned count = fuzz_below(6); count; count--)
		length += snprintf(message + length, sizeof(message) - length, "%s%c",
				   FUZZ_PICK(stack_fields), FINDING_SEPARATOR);
	while (fuzz_one_in(2))
		fuzz_damage((uint8_t *)message, length);
	return finding_parse(memcpy(suite_alloc(length + 1), message, length + 1));
}

/* Whatever is accepted must be valid JSON, and its line of the summary must be one line. */
static void report_findings(void)
{
	static const struct run_options options;
	struct findings findings;
	char *text = NULL;
	size_t length;
	json_t *list;
	FILE *out = open_memstream(&text, &length);

	findings_init(&findings, &options);
	for (int i = 0; i < 2; i++) {
		json_t *finding = parse_a_finding();

		if (finding && findings_add(&findings, finding))
			finding_print_briefly(finding, out);
		json_decref(finding);
	}
	list = findings_list(&findings, true);
	assert_int_equal(json_dumpf(list, out, JSON_COMPACT), 0);
	assert_int_equal(fclose(out), 0);
	assert_null(strchr(text, '\n'));
	free(text);
	json_decref(list);
	json_decref(findings.by_key);
	json_decref(findings.probes);
}

static void match_records(void)
{
	size_t count = fuzz_below(RECORD_LIMIT + 1);
	struct trace_record *records = suite_alloc((count + 1) * sizeof(*records));
	uint32_t order[RECORD_LIMIT];
	uint32_t *sendings;
	struct span *spans;

	for (uint32_t i = 1; i <= count; i++) {
		records[i] = (struct trace_record){ .kind = fuzz_below(TRACE_KIND_COUNT),
						    .value = fuzz_below(2),
						    .number = fuzz_below(3) - 1,
						    .span = fuzz_below(i + 1),
						    .qpn = fuzz_below(2) };
		if (fuzz_one_in(8))
			fuzz_damage_fields(&records[i], sizeof(records[i]));
		records[i].text[TRACE_TEXT_SIZE - 1] = '\0';
		order[i - 1] = i;
	}
	spans = spans_match(records, count);
	sendings = arrows_match(records, order, count);
	for (uint32_t i = 1; i <= count; i++) {
		assert_true(spans[i].begun <= count && spans[i].done <= count);
		assert_true(spans[i].end <= count && sendings[i] < i);
	}
	free(sendings);
	free(spans);
}

void fuzz_target(void)
{
	if (fuzz_one_in(2))
		report_findings();
	else
		match_records();
}
