#include "cli/fault_list.h"

#include <inttypes.h>

#include "config/device_faults.h"
#include "config/hosts.h"
#include "fault/journal.h"
#include "util/clock.h"

/* A later state, on any adapter, outweighs an earlier one. */
enum spec_state {
	SPEC_IS_OVER,
	SPEC_IS_WAITING,
	SPEC_IS_IN_FORCE,
};

struct listing {
	uint8_t states[FAULT_TALLY_LIMIT]; /* enum spec_state */
	const struct fault_tally *tallies;
	unsigned printed;
};

static enum spec_state state_of(const struct fault_rule *rule, uint64_t now_ns)
{
	if (rule->is_in_force)
		return SPEC_IS_IN_FORCE;
	return rule->start_ns > now_ns && (rule->start_ns != NEVER_NS || rule->after_packets)
		       ? SPEC_IS_WAITING
		       : SPEC_IS_OVER;
}

static void note_states(const struct nic_config *device, struct listing *listing)
{
	uint64_t now_ns = clock_now_ns();
	struct fault_set set = { 0 };

	device_faults_read(device, &(off_t){ 0 }, &set);
	fault_set_evaluate(&set, now_ns);
	fault_set_for_each(rule, &set)
		if (rule->spec_number < FAULT_TALLY_LIMIT &&
		    listing->states[rule->spec_number] < state_of(rule, now_ns))
			listing->states[rule->spec_number] = state_of(rule, now_ns);
	fault_set_free(&set);
}

static void print_spec(unsigned number, struct word spec, void *context)
{
	struct listing *listing = context;

	if (number >= FAULT_TALLY_LIMIT || listing->states[number] == SPEC_IS_OVER)
		return;
	printf("  %-40.*s ", spec.length, spec.start);
	if (listing->states[number] == SPEC_IS_WAITING)
		puts("has not begun");
	else
		printf("fired %" PRIu64 "\n",
		       listing->tallies ? listing->tallies[number].fired : 0);
	listing->printed++;
}

void fault_list_print(const struct run_config *run)
{
	struct fault_tally *tallies = fault_tallies_map(&run->fabric);
	struct listing listing = { .tallies = tallies };
	char host[VALUE_TEXT_SIZE];

	for (unsigned i = 0; i < hosts_adapter_count(run); i++) {
		const struct nic_config device = hosts_adapter(run, i);

		note_states(&device, &listing);
	}
	printf("%s, at %s:\n", run->fabric.run_name, format_host(&run->devices[0].host, host));
	fault_journal_visit_specs(&run->fabric, print_spec, &listing);
	if (!listing.printed)
		puts("  no fault is in force");
	fault_tallies_unmap(tallies);
}
