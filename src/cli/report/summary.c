#include <stdlib.h>

#include "cli/json.h"
#include "cli/report/report.h"
#include "util/log.h"

#define LINE "verbsim: summary: "

enum {
	FINDING_LIMIT = 20,
	NAMED_HOST_LIMIT = 4,
};

static void print_traffic(const json_t *report, FILE *out)
{
	const json_t *silent = json_object_get(report, "hosts_without_packets");
	json_int_t packets = integer_at(report, "packets");
	json_int_t hosts = integer_at(report, "hosts") - (json_int_t)json_array_size(silent);
	const json_t *host;
	size_t i;

	if (!packets) {
		fprintf(out, LINE "no packet crossed an adapter, so nothing was tested%s\n",
			integer_at(report, "qps") ? "" : "; no QP was made");
		return;
	}
	fprintf(out, LINE "%lld packet%s crossed", packets, packets > 1 ? "s" : "");
	if (integer_at(report, "hosts") > 1)
		fprintf(out, ", on %lld host%s", hosts, hosts > 1 ? "s" : "");
	json_array_foreach(silent, i, host)
		if (i < NAMED_HOST_LIMIT)
			fprintf(out, "%s%s", i ? ", " : "; none on ", json_string_value(host));
	if (json_array_size(silent) > NAMED_HOST_LIMIT)
		fprintf(out, " and %zu more", json_array_size(silent) - NAMED_HOST_LIMIT);
	fputc('\n', out);
}

static void print_faults(const json_t *faults, FILE *out)
{
	const json_t *fault;
	size_t i;

	json_array_foreach(faults, i, fault) {
		json_int_t fired = integer_at(fault, "fired");

		fprintf(out, LINE "the fault %s ", text_at(fault, "spec"));
		if (fired)
			fprintf(out, "fired %lld time%s\n", fired, fired > 1 ? "s" : "");
		else
			fputs("never fired, so it tested nothing\n", out);
	}
}

static void print_findings(const json_t *all, FILE *out)
{
	json_t *findings = findings_abridge(all);
	const json_t *finding;
	size_t i;

	if (!json_array_size(findings))
		fputs(LINE "--check found nothing\n", out);
	json_array_foreach(findings, i, finding) {
		if (i == FINDING_LIMIT) {
			fprintf(out, LINE "and %zu more findings; --report lists them all\n",
				json_array_size(findings) - i);
			break;
		}
		fputs(LINE, out);
		finding_print_briefly(finding, out);
		fputc('\n', out);
	}
	json_decref(findings);
}

void report_print_summary(const json_t *report, const struct run_options *options)
{
	const json_t *faults = json_object_get(report, "faults");
	char *text = NULL;
	size_t length;
	FILE *out;

	if (!options->config.is_checked && !json_array_size(faults) &&
	    integer_at(report, "hosts") < 2) {
		if (integer_at(report, "qps") && !integer_at(report, "packets"))
			log_warn(
				"QPs were made, but no packet crossed an adapter; processes of one "
				"host may have used shared memory, which --hosts prevents");
		return;
	}
	/* In one write, so that parallel runs do not mix their lines. */
	out = open_memstream(&text, &length);
	if (!out)
		return;
	print_traffic(report, out);
	print_faults(faults, out);
	if (options->config.is_checked)
		print_findings(json_object_get(report, "findings"), out);
	if (fclose(out) == 0)
		fputs(text, stderr);
	free(text);
}
