#include "cli/report/report.h"

#include <errno.h>
#include <strings.h>
#include <unistd.h>

#include "cli/quoting.h"
#include "cli/report/junit.h"
#include "config/hosts.h"
#include "fault/journal.h"
#include "util/bits.h"

struct fault_listing {
	json_t *faults;
	const struct fault_tally *tallies;
};

/* Such as `clear` or `loss=0%`, which are there only to end other faults. */
static bool can_fire(struct word text)
{
	struct user_error unused;
	struct fault_spec spec;
	bool can = fault_spec_parse(text, &spec, &unused);

	for (unsigned i = 0; i < spec.item_count; i++)
		can |= fault_has_effect(spec.items[i].kind, spec.items[i].probability,
					spec.items[i].amount);
	return can;
}

static void add_fault(unsigned number, struct word spec, void *context)
{
	const struct fault_listing *listing = context;
	const struct fault_tally *tally =
		listing->tallies && number < FAULT_TALLY_LIMIT ? &listing->tallies[number] : NULL;

	if (tally && can_fire(spec))
		json_array_append_new(listing->faults,
				      json_pack("{ss% sI sI}", "spec", spec.start,
						(size_t)spec.length, "fired",
						(json_int_t)tally->fired, "occasions",
						(json_int_t)tally->most_occasions));
}

static json_t *list_faults(const struct fabric_config *fabric)
{
	struct fault_tally *tallies = fault_tallies_map(fabric);
	struct fault_listing listing = { json_array(), tallies };

	fault_journal_visit_specs(fabric, add_fault, &listing);
	fault_tallies_unmap(tallies);
	return listing.faults;
}

static json_t *list_words(char *const *words)
{
	json_t *list = json_array();

	while (*words)
		json_array_append_new(list, quoting_json(*words++));
	return list;
}

json_t *report_gather(const struct run_options *options)
{
	const struct run_config *config = &options->config;
	json_t *silent_hosts = json_array();
	uint64_t sent = 0;
	uint64_t received = 0;
	uint64_t qps = 0;
	uint64_t before = 0;

	for (unsigned i = 0; i < hosts_adapter_count(config); i++) {
		const struct nic_config device = hosts_adapter(config, i);
		struct nic_identity identity = { 0 };
		struct counters totals = { 0 };
		char host[VALUE_TEXT_SIZE];

		device.model->identify(&device, &identity);
		(void)counters_sum_run(&config->fabric, &identity.address, &totals);
		sent += totals.value[COUNTER_TX_PKTS];
		received += totals.value[COUNTER_RX_PKTS];
		qps += totals.value[COUNTER_QPS_MADE];
		if (device.position + 1 < config->device_count)
			continue;
		if (sent + received == before)
			json_array_append_new(silent_hosts,
					      json_string(hosts_describe(&device, host)));
		before = sent + received;
	}
	/* A packet between two of the run's processes is in both counts. */
	return json_pack("{so si sI sI si so sI so}", "command", list_words(options->program),
			 "exit_status", 0, "packets", (json_int_t)MAX_OF(sent, received), "qps",
			 (json_int_t)qps, "hosts", (int)hosts_in(config), "hosts_without_packets",
			 silent_hosts, "seed", (json_int_t)config->fabric.seed, "faults",
			 list_faults(&config->fabric));
}

int report_write(const json_t *report, const char *path, int fd)
{
	const char *extension = strrchr(path, '.');
	FILE *out = fdopen(fd, "a");
	bool has_failed;

	if (!out) {
		close(fd);
		return -errno;
	}
	if (extension && strcasecmp(extension, ".xml") == 0)
		junit_write(report, out);
	else
		json_dumpf(report, out, JSON_INDENT(2));
	fputc('\n', out);
	has_failed = ferror(out);
	return fclose(out) || has_failed ? -errno : 0;
}
