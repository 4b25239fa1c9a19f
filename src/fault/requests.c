#include "fault/requests.h"

const struct fault_status *fault_draw_status(struct fault_set *set,
					     const struct fault_traits *traits, bool is_reliable,
					     const struct fault_qp *qp)
{
	const struct fault_status *drawn = NULL;

	fault_set_for_each(rule, set)
		if (rule->is_in_force && rule->kind == FAULT_STATUS &&
		    fault_rule_includes_qp(rule, qp) &&
		    (is_reliable || !traits->statuses[rule->subject].needs_response) &&
		    fault_rule_takes_occasion(rule) && !drawn) {
			drawn = &traits->statuses[rule->subject];
			fault_rule_count_fired(rule);
		}
	return drawn;
}
