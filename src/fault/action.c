#include "fault/action.h"

#include <infiniband/verbs.h>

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

static bool find_sender(const struct fault_action_source *source, const struct packet_label *label,
			struct fault_sender *sender)
{
	return source->set->find_sender &&
	       source->set->find_sender(source->set, source->peer, label->dest_qpn, sender);
}

static bool is_from_chosen_qp(const struct fault_rule *rule,
			      const struct fault_action_source *source,
			      const struct packet_label *label)
{
	struct fault_sender sender = { .qpn = label->src_qpn };

	if (rule->qp.has_number && sender.qpn == LABEL_NO_QP)
		find_sender(source, label, &sender);
	return fault_rule_includes_qp(rule, &(struct fault_qp){ true, label->qp_type, sender.qpn });
}

static bool is_first_reliable_request(const struct packet_label *label, bool is_resent)
{
	return label->role == LABEL_REQUEST && !is_resent &&
	       (label->qp_type == IBV_QPT_RC || label->qp_type == IBV_QPT_DRIVER);
}

/* SRD's retries are the device's own, and always ample. */
static bool can_recover(const struct fault_action_source *source, const struct packet_label *label)
{
	struct fault_sender sender;

	return label->qp_type == IBV_QPT_DRIVER ||
	       (find_sender(source, label, &sender) && sender.can_recover);
}

/* A recoverable delay needs none, since the set's min_timeout_ns outlasts it. */
static bool needs_spare_retries(const struct fault_rule *rule)
{
	return rule->is_recoverable && !(FAULT_BIT(rule->kind) & FAULT_TIME_KINDS);
}

static bool applies(const struct fault_rule *rule, const struct fault_action_source *source,
		    const struct packet_label *label, bool is_resent)
{
	return rule->is_in_force && (FAULT_BIT(rule->kind) & FAULT_PACKET_KINDS) &&
	       (rule->subject == FAULT_ANY_SUBJECT || rule->subject == label->opcode) &&
	       (rule->kind != FAULT_LATE_ACK || label->role == LABEL_ACK) &&
	       (!needs_spare_retries(rule) || is_first_reliable_request(label, is_resent)) &&
	       fault_peers_include(&rule->peers, source->peer) &&
	       is_from_chosen_qp(rule, source, label);
}

/*
 * The same for all of a QP's packets, so that they stay in order. The connection manager's get the
 * longest delay, so that a disconnection never overtakes the data that was sent before it.
 */
static uint64_t skew_of(const struct fault_action_source *source, const struct packet_label *label,
			uint64_t longest_ns)
{
	struct random random = { random_mix(source->seed, label->dest_qp) };

	return label->role == LABEL_MANAGEMENT ? longest_ns : random_below(&random, longest_ns);
}

static void apply_rule(const struct fault_rule *rule, const struct fault_action_source *source,
		       const struct packet_label *label, struct random *random,
		       struct fault_action *fault_action)
{
	fault_rule_count_fired(rule);
	fault_action->rule = rule;
	switch (rule->kind) {
	case FAULT_DUP:
		fault_action->is_duplicated = true;
		break;
	case FAULT_REORDER:
		fault_action->reorder_delay_ns = LAG_MIN_NS + random_below(random, LAG_SPREAD_NS);
		break;
	case FAULT_DELAY:
	case FAULT_LATE_ACK:
		fault_action->delay_ns += rule->amount;
		break;
	case FAULT_SKEW:
		fault_action->delay_ns += skew_of(source, label, rule->amount);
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
					const struct packet *packet, bool is_resent)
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
		if (applies(rule, source, &label, is_resent) && fault_rule_takes_occasion(rule) &&
		    random_chance(&randoms[rule->kind], rule->probability) &&
		    (!needs_spare_retries(rule) || can_recover(source, &label)))
			apply_rule(rule, source, &label, &randoms[rule->kind], &fault_action);
	return fault_action;
}
