#include "fault/action.h"

#include "util/clock.h"
#include "util/random.h"

/* A reordered packet lags long enough to be overtaken, but too briefly to look like a loss. */
#define LAG_MIN_NS (20 * NS_PER_US)
#define LAG_SPREAD_NS (180 * NS_PER_US)

void fault_action_source_init(struct fault_action_source *source, struct fault_set *set,
			      uint64_t run_seed, const struct fabric_address *own,
			      const struct fabric_address *peer)
{
	*source = (struct fault_action_source){ .set = set, .peer = peer, .seed = run_seed };
	for (size_t i = 0; i < sizeof(own->bytes); i++) {
		uint64_t origin = set->origin.bytes[i];

		source->seed = random_mix(source->seed, (own->bytes[i] ^ origin) << 8 |
								(peer->bytes[i] ^ origin));
	}
}

static bool applies(const struct fault_rule *rule, const struct fabric_address *peer,
		    const struct packet_label *label)
{
	return rule->is_in_force && (FAULT_BIT(rule->kind) & FAULT_PACKET_KINDS) &&
	       (rule->subject == FAULT_ANY_SUBJECT || rule->subject == label->opcode) &&
	       fault_peers_include(&rule->peers, peer);
}

static void apply_rule(const struct fault_rule *rule, struct random *random,
		       struct fault_action *fault_action)
{
	fault_rule_count_fired(rule);
	switch (rule->kind) {
	case FAULT_DUP:
		fault_action->is_duplicated = true;
		break;
	case FAULT_REORDER:
		fault_action->reorder_delay_ns = LAG_MIN_NS + random_below(random, LAG_SPREAD_NS);
		break;
	case FAULT_DELAY:
		fault_action->delay_ns += rule->amount;
		break;
	case FAULT_CORRUPT:
		fault_action->is_corrupt = true;
		break;
	default:
		fault_action->is_lost = true;
		break;
	}
}

struct fault_action fault_action_decide(struct fault_action_source *source,
					const struct packet *packet)
{
	/*
	 * Each kind of fault has its own random stream, so adding one does not change which packets
	 * the others hit.
	 */
	struct random randoms[FAULT_LAST_PACKET_KIND + 1];
	struct packet_label label;
	struct fault_action fault_action = { 0 };
	uint64_t fault_key;

	if (!source->set->labeler->label(packet, &label))
		return fault_action;
	fault_key = random_mix(source->seed, fault_keys_next(&source->fault_keys, &label));
	for (unsigned kind = 0; kind <= FAULT_LAST_PACKET_KIND; kind++)
		randoms[kind].state = random_mix(fault_key, kind);
	fault_set_for_each(rule, source->set)
		if (applies(rule, source->peer, &label) && fault_rule_takes_occasion(rule) &&
		    random_chance(&randoms[rule->kind], rule->probability))
			apply_rule(rule, &randoms[rule->kind], &fault_action);
	return fault_action;
}
