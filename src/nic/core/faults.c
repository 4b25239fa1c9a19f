#include "nic/core/faults.h"

#include "util/log.h"

unsigned nic_draw_failure(struct nic *nic, bool is_reliable)
{
	const struct nic_failure *failures = nic->config->model->faults->failures;
	const struct nic_failure *drawn = NULL;

	fault_set_for_each(rule, nic->faults)
		if (rule->is_in_force && rule->kind == FAULT_STATUS &&
		    (is_reliable || !failures[rule->subject].needs_answer) &&
		    fault_rule_strikes(rule) && !drawn)
			drawn = &failures[rule->subject];
	if (!drawn)
		return 0;
	nic->counters->value[COUNTER_FAULT_FAILED_REQUESTS]++;
	log_debug("%s: --fault fails a request with %s", nic->config->name, drawn->name);
	return drawn->code;
}
