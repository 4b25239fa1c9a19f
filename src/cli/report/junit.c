#include "cli/report/junit.h"

#include <stdlib.h>

#include "cli/json.h"
#include "cli/quoting.h"
#include "cli/report/findings.h"

struct suite {
	FILE *cases;
	unsigned count;
	unsigned failures;
	unsigned skipped;
};

enum verdict {
	PASSED,
	FAILED,
	SKIPPED,
};

/* `details` may be NULL. */
static void add_case(struct suite *suite, const char *class, const char *name, enum verdict verdict,
		     const char *message, const char *details)
{
	static const char *const elements[] = { "system-out", "failure", "skipped" };
	FILE *out = suite->cases;

	suite->count++;
	suite->failures += verdict == FAILED;
	suite->skipped += verdict == SKIPPED;
	fprintf(out, "  <testcase classname=\"verbsim.%s\" name=\"", class);
	quoting_write_xml(name, out);
	fprintf(out, "\">\n    <%s", elements[verdict]);
	if (verdict != PASSED) {
		fputs(" message=\"", out);
		quoting_write_xml(message, out);
		fputc('"', out);
	}
	fputc('>', out);
	quoting_write_xml(details ? details : message, out);
	fprintf(out, "</%s>\n  </testcase>\n", elements[verdict]);
}

static void add_program(struct suite *suite, const json_t *report)
{
	const char *name = json_string_value(json_array_get(json_object_get(report, "command"), 0));
	json_int_t status = integer_at(report, "exit_status");
	struct user_error message = { "" };

	user_error_append(&message, "exit status %lld; %lld packets crossed", status,
			  integer_at(report, "packets"));
	add_case(suite, "run", name ? name : "", status ? FAILED : PASSED, message.text, NULL);
}

static void add_finding(struct suite *suite, const json_t *finding, size_t number)
{
	struct user_error name = { "" };
	char *details = NULL;
	size_t length;
	FILE *out = open_memstream(&details, &length);

	if (out) {
		finding_print_fully(finding, out);
		fclose(out);
	}
	user_error_append(&name, "%zu: %s in %s", number, text_at(finding, "kind"),
			  text_at(finding, "program"));
	add_case(suite, "finding", name.text,
		 strcmp(text_at(finding, "severity"), "error") == 0 ? FAILED : PASSED,
		 text_at(finding, "message"), details);
	free(details);
}

static void add_fault(struct suite *suite, const json_t *fault)
{
	json_int_t fired = integer_at(fault, "fired");
	struct user_error message = { "" };

	user_error_append(&message, "fired %lld time%s", fired, fired > 1 ? "s" : "");
	add_case(suite, "fault", text_at(fault, "spec"), fired ? PASSED : SKIPPED,
		 fired ? message.text : "never fired", NULL);
}

void junit_write(const json_t *report, FILE *out)
{
	char *cases = NULL;
	size_t length;
	struct suite suite = { .cases = open_memstream(&cases, &length) };
	const json_t *item;
	size_t i;

	if (!suite.cases)
		return;
	add_program(&suite, report);
	json_array_foreach(json_object_get(report, "findings"), i, item)
		add_finding(&suite, item, i + 1);
	json_array_foreach(json_object_get(report, "faults"), i, item)
		add_fault(&suite, item);
	if (fclose(suite.cases) == 0)
		fprintf(out,
			"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
			"<testsuite name=\"verbsim\" tests=\"%u\" failures=\"%u\" errors=\"0\" "
			"skipped=\"%u\">\n%s</testsuite>\n</testsuites>",
			suite.count, suite.failures, suite.skipped, cases);
	free(cases);
}
