/*
 * The faults of one adapter, in one process. Rules are only ever added, and which are in force
 * follows from the time alone, so every process of a run comes to the same view unaided.
 *
 * All zero is a set without faults. It does no I/O; the engine's lock guards one that is in use.
 */
#pragma once

#include "fault/label.h"
#include "fault/rule.h"

struct port;

/* The connected QP that sends a packet. */
struct fault_sender {
	uint32_t qpn;
	bool can_recover; /* from a lost request: it has retries to spare, and a short timeout */
};

struct fault_set {
	uint32_t kinds_in_force; /* FAULT_BIT()s: all that a fast path has to look at */
	/* While a recoverable fault is in force, no QP gives up on its peer sooner than this. */
	uint64_t min_timeout_ns;
	unsigned rule_count;
	struct fault_rule *rules;
	unsigned specs_read;         /* from the journal, for any adapter */
	struct fault_tally *tallies; /* may be NULL */

	/* Set by the owner. */
	const struct packet_labeler *labeler;
	/* Random choices depend on addresses only relative to this: host0's, or else all zero. */
	struct fabric_address origin;
	/* Finds the QP that is connected to that one. False if there is none. May be NULL. */
	bool (*find_sender)(const struct fault_set *set, const struct fabric_address *peer,
			    uint32_t peer_qpn, struct fault_sender *sender);
	/* Called, from within a transport, when a packet count has started rules[index]. */
	void (*on_started)(struct fault_set *set, unsigned index);

	struct port *port; /* while the adapter has one open */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): `rule` is being declared */
#define fault_set_for_each(rule, set)                                                              \
	for (struct fault_rule *rule = (set)->rules;                                               \
	     (rule) && (rule) < (set)->rules + (set)->rule_count; (rule)++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* The rule takes effect at the next fault_set_evaluate(). Returns 0 or -ENOMEM. */
int fault_set_add(struct fault_set *set, const struct fault_rule *rule);
void fault_set_free(struct fault_set *set);

/* Works out which rules are in force at `now_ns`. */
void fault_set_evaluate(struct fault_set *set, uint64_t now_ns);

/* When a rule next starts or ends, or NEVER_NS. */
uint64_t fault_set_next_change_ns(const struct fault_set *set, uint64_t after_ns);

static inline bool fault_set_has(const struct fault_set *set, enum fault_kind kind)
{
	return set->kinds_in_force & FAULT_BIT(kind);
}

/*
 * Counts an occasion for each rule of that kind, subject and QP, which may be NULL. Returns the
 * first to fire, or NULL.
 */
const struct fault_rule *fault_set_fire(struct fault_set *set, enum fault_kind kind, int subject,
					const struct fault_qp *qp);

/* The limit of that kind that is in force, or UINT64_MAX if there is none. */
uint64_t fault_set_limit(const struct fault_set *set, enum fault_kind kind);

/* Counts that a limit has refused something. */
void fault_set_count_refusal(const struct fault_set *set, enum fault_kind kind);

bool fault_set_is_port_down(const struct fault_set *set);

/* Whether an outage keeps packets from passing, in either direction. */
bool fault_set_cuts_off(const struct fault_set *set, const struct fabric_address *peer);

/* Counts, for the partition that does so, that it has kept a packet from passing. */
void fault_set_count_cut_off(const struct fault_set *set, const struct fabric_address *peer);

/* Whether a partition keeps the peer from being found. If so, it counts as having fired. */
bool fault_set_partitions(const struct fault_set *set, const struct fabric_address *peer);

/* The rule in force that adds or deletes that address, or NULL. */
const struct fault_rule *fault_set_address_rule(const struct fault_set *set,
						const struct in6_addr *address);

/* Whether any rule must see the packets for that peer, to act on them or to count them. */
bool fault_set_concerns(const struct fault_set *set, const struct fabric_address *peer);

/* Counts a packet that has left, towards the rules that wait for a number of them. */
void fault_set_count_packet(struct fault_set *set, const struct fabric_address *peer);
