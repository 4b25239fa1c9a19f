#include "fault/set.h"

#include <errno.h>
#include <stdlib.h>

#include "util/bits.h"
#include "util/clock.h"

#define RECOVERABLE_MIN_TIMEOUT_NS (500 * NS_PER_MS)

int fault_set_add(struct fault_set *set, const struct fault_rule *rule)
{
	struct fault_rule *rules = realloc(set->rules, (set->rule_count + 1) * sizeof(*rules));

	if (!rules)
		return -ENOMEM;
	rules[set->rule_count++] = *rule;
	set->rules = rules;
	return 0;
}

void fault_set_free(struct fault_set *set)
{
	free(set->rules);
	fault_tallies_unmap(set->tallies);
	*set = (struct fault_set){ 0 };
}

static uint64_t end_ns(const struct fault_rule *rule)
{
	return rule->duration_ns > NEVER_NS - rule->start_ns ? NEVER_NS
							     : rule->start_ns + rule->duration_ns;
}

static bool spans(const struct fault_rule *rule, uint64_t now_ns)
{
	return rule->start_ns <= now_ns && now_ns < end_ns(rule);
}

/*
 * A rule without nth or count is a setting, which replaces earlier settings of its kind. Other
 * rules add to them.
 */
static bool is_a_setting(const struct fault_rule *rule)
{
	return !rule->skipped && rule->count == UINT64_MAX;
}

static bool changes_address(const struct fault_rule *rule)
{
	return rule->kind == FAULT_ADD_ADDR || rule->kind == FAULT_DEL_ADDR;
}

static bool has_same_qps(const struct fault_rule *rule, const struct fault_rule *other)
{
	return rule->qp.has_number == other->qp.has_number && rule->qp.number == other->qp.number &&
	       rule->qp.type == other->qp.type;
}

static bool replaces(const struct fault_rule *rule, const struct fault_rule *other)
{
	if (rule->start_ns == other->start_ns ? rule <= other : rule->start_ns < other->start_ns)
		return false;
	if (changes_address(rule) && changes_address(other))
		return IN6_ARE_ADDR_EQUAL(&rule->address, &other->address);
	return rule->kind == FAULT_CLEAR ||
	       (rule->kind == other->kind && rule->subject == other->subject &&
		is_a_setting(rule) && is_a_setting(other) && has_same_qps(rule, other) &&
		memcmp(&rule->peers, &other->peers, sizeof(rule->peers)) == 0);
}

static bool is_replaced(const struct fault_set *set, const struct fault_rule *rule, uint64_t now_ns)
{
	fault_set_for_each(other, set)
		if (spans(other, now_ns) && replaces(other, rule))
			return true;
	return false;
}

void fault_set_evaluate(struct fault_set *set, uint64_t now_ns)
{
	set->kinds_in_force = 0;
	set->min_timeout_ns = 0;
	fault_set_for_each(rule, set) {
		rule->is_in_force = spans(rule, now_ns) &&
				    fault_has_effect(rule->kind, rule->probability, rule->amount) &&
				    !is_replaced(set, rule, now_ns);
		if (rule->is_in_force)
			set->kinds_in_force |= FAULT_BIT(rule->kind);
		if (rule->is_in_force && rule->is_recoverable)
			set->min_timeout_ns = RECOVERABLE_MIN_TIMEOUT_NS;
	}
}

uint64_t fault_set_next_change_ns(const struct fault_set *set, uint64_t after_ns)
{
	uint64_t next_ns = NEVER_NS;

	fault_set_for_each(rule, set) {
		uint64_t change_ns = rule->start_ns > after_ns ? rule->start_ns : end_ns(rule);

		if (change_ns > after_ns)
			next_ns = MIN_OF(next_ns, change_ns);
	}
	return next_ns;
}

const struct fault_rule *fault_set_fire(struct fault_set *set, enum fault_kind kind, int subject,
					const struct fault_qp *qp)
{
	const struct fault_rule *first = NULL;

	fault_set_for_each(rule, set)
		if (rule->is_in_force && rule->kind == kind &&
		    (subject == FAULT_ANY_SUBJECT || rule->subject == subject) &&
		    fault_rule_includes_qp(rule, qp) && fault_rule_takes_occasion(rule) && !first)
			first = rule;
	if (first)
		fault_rule_count_fired(first);
	return first;
}

uint64_t fault_set_limit(const struct fault_set *set, enum fault_kind kind)
{
	fault_set_for_each(rule, set)
		if (rule->is_in_force && rule->kind == kind)
			return rule->amount;
	return UINT64_MAX;
}

void fault_set_count_refusal(const struct fault_set *set, enum fault_kind kind)
{
	fault_set_for_each(rule, set)
		if (rule->is_in_force && rule->kind == kind)
			fault_rule_count_fired(rule);
}

bool fault_set_is_port_down(const struct fault_set *set)
{
	return fault_set_has(set, FAULT_PORT) || fault_set_has(set, FAULT_FATAL);
}

bool fault_set_cuts_off(const struct fault_set *set, const struct fabric_address *peer)
{
	if (!(set->kinds_in_force & FAULT_OUTAGE_KINDS))
		return false;
	fault_set_for_each(rule, set)
		if (rule->is_in_force && (FAULT_BIT(rule->kind) & FAULT_OUTAGE_KINDS) &&
		    fault_peers_include(&rule->peers, peer))
			return true;
	return false;
}

void fault_set_count_cut_off(const struct fault_set *set, const struct fabric_address *peer)
{
	(void)fault_set_partitions(set, peer);
}

bool fault_set_partitions(const struct fault_set *set, const struct fabric_address *peer)
{
	fault_set_for_each(rule, set)
		if (rule->is_in_force && rule->kind == FAULT_PARTITION &&
		    fault_peers_include(&rule->peers, peer)) {
			fault_rule_count_fired(rule);
			return true;
		}
	return false;
}

const struct fault_rule *fault_set_address_rule(const struct fault_set *set,
						const struct in6_addr *address)
{
	fault_set_for_each(rule, set)
		if (rule->is_in_force && changes_address(rule) &&
		    IN6_ARE_ADDR_EQUAL(&rule->address, address))
			return rule;
	return NULL;
}

static bool awaits_packets(const struct fault_rule *rule, const struct fabric_address *peer)
{
	return rule->after_packets && rule->start_ns == NEVER_NS &&
	       fault_peers_include(&rule->peers, peer);
}

bool fault_set_concerns(const struct fault_set *set, const struct fabric_address *peer)
{
	const uint32_t kinds = FAULT_PACKET_KINDS | FAULT_OUTAGE_KINDS;

	fault_set_for_each(rule, set)
		if (awaits_packets(rule, peer) ||
		    (rule->is_in_force && (FAULT_BIT(rule->kind) & kinds) &&
		     fault_peers_include(&rule->peers, peer)))
			return true;
	return false;
}

void fault_set_count_packet(struct fault_set *set, const struct fabric_address *peer)
{
	fault_set_for_each(rule, set) {
		if (!awaits_packets(rule, peer) || ++rule->packets_seen < rule->after_packets)
			continue;
		rule->start_ns = clock_now_ns();
		fault_set_evaluate(set, rule->start_ns);
		set->on_started(set, (unsigned)(rule - set->rules));
	}
}
