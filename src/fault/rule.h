/* One fault, as it applies to one adapter. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include "fault/tally.h"
#include "observe/trace.h"
#include "rundir/address.h"

enum fault_kind {
	/* Faults that act on packets. */
	FAULT_LOSS,
	FAULT_DUP,
	FAULT_REORDER,
	FAULT_DELAY,
	FAULT_CORRUPT,
	FAULT_DROP,
	FAULT_LATE_ACK,
	FAULT_SKEW,
	FAULT_LAST_PACKET_KIND = FAULT_SKEW,
	/* Calls and requests that fail. */
	FAULT_FAIL,
	FAULT_STATUS,
	/* Calls and requests that take longer. */
	FAULT_LATE_READ,
	FAULT_LATE_ARM,
	FAULT_SLOW,
	/* Limits. */
	FAULT_MEMLOCK,
	FAULT_MAX_PD,
	FAULT_MAX_MR,
	FAULT_MAX_AH,
	FAULT_MAX_CQ,
	FAULT_MAX_SRQ,
	FAULT_MAX_QP,
	/* Outages. */
	FAULT_PORT,
	FAULT_PARTITION,
	FAULT_FATAL,
	/* Changes to a RoCE port's addresses. */
	FAULT_ADD_ADDR,
	FAULT_DEL_ADDR,
	/* Ends every fault that began before it. */
	FAULT_CLEAR,
	FAULT_KIND_COUNT,
};

#define FAULT_BIT(kind) (UINT32_C(1) << (kind))
/* From one kind to another, both included. */
#define FAULT_BITS(first, last) (2 * FAULT_BIT(last) - FAULT_BIT(first))
#define FAULT_PACKET_KINDS FAULT_BITS(FAULT_LOSS, FAULT_LAST_PACKET_KIND)
#define FAULT_PAUSE_KINDS FAULT_BITS(FAULT_LATE_READ, FAULT_SLOW)
#define FAULT_TIME_KINDS                                                                           \
	(FAULT_BIT(FAULT_DELAY) | FAULT_BITS(FAULT_LATE_ACK, FAULT_SKEW) | FAULT_PAUSE_KINDS)
#define FAULT_LIMIT_KINDS FAULT_BITS(FAULT_MEMLOCK, FAULT_MAX_QP)
#define FAULT_OUTAGE_KINDS FAULT_BITS(FAULT_PORT, FAULT_FATAL)

enum {
	FAULT_ANY_SUBJECT = -1
};

/* A set of adapters: those whose address, under `mask`, equals `bits`. All zero matches all. */
struct fault_peers {
	uint8_t bits[sizeof(((struct fabric_address *)NULL)->bytes)];
	uint8_t mask[sizeof(((struct fabric_address *)NULL)->bytes)];
};

/* One QP, or as a rule's choice of QPs: a number, a type, or all zero for any QP. */
struct fault_qp {
	bool has_number;
	uint8_t type; /* enum ibv_qp_type */
	uint32_t number;
};

struct fault_rule {
	enum fault_kind kind;
	int subject; /* an opcode, a verb, or an index into fault_traits.statuses */
	struct fault_peers peers;
	struct fault_qp qp;
	bool is_recoverable;     /* it never uses up a QP's retries */
	struct in6_addr address; /* that comes or goes */
	double probability;
	uint64_t amount; /* nanoseconds, a limit, an errno, or whether the port is down */

	/*
	 * An occasion is a packet, call or request that matches the rule. The rule skips the first
	 * `skipped` occasions, and fires on the next `count`.
	 */
	uint64_t skipped;
	uint64_t count;

	uint64_t start_ns;      /* NEVER_NS until `after_packets` have been sent */
	uint64_t after_packets; /* or 0 */
	uint64_t duration_ns;   /* or NEVER_NS */

	unsigned spec_number;      /* its place among the run's specs */
	struct fault_tally *tally; /* of that spec; may be NULL */

	/* Kept by the set. */
	bool is_in_force;
	uint64_t occasions;
	uint64_t packets_seen;
};

static inline bool fault_peers_include(const struct fault_peers *peers,
				       const struct fabric_address *address)
{
	for (size_t i = 0; i < sizeof(peers->mask); i++)
		if ((address->bytes[i] & peers->mask[i]) != peers->bits[i])
			return false;
	return true;
}

/* Some faults, such as loss=0% and port=up, are there only to replace others. */
static inline bool fault_has_effect(enum fault_kind kind, double probability, uint64_t amount)
{
	if (FAULT_BIT(kind) & (FAULT_TIME_KINDS | FAULT_BIT(FAULT_PORT)))
		return amount;
	return kind != FAULT_CLEAR && probability > 0;
}

/* `qp` may be NULL, for a call that concerns none. */
static inline bool fault_rule_includes_qp(const struct fault_rule *rule, const struct fault_qp *qp)
{
	if (rule->qp.has_number)
		return qp && qp->number == rule->qp.number;
	return !rule->qp.type || (qp && qp->type == rule->qp.type);
}

/* Counts one more occasion, and returns whether it is one that the rule acts on. */
static inline bool fault_rule_takes_occasion(struct fault_rule *rule)
{
	uint64_t earlier = rule->occasions++;

	if (rule->tally && rule->tally->most_occasions < rule->occasions)
		rule->tally->most_occasions = rule->occasions;
	return earlier >= rule->skipped && earlier - rule->skipped < rule->count;
}

/* Call whenever the rule has changed what happens. */
static inline void fault_rule_count_fired(const struct fault_rule *rule)
{
	if (rule->tally)
		rule->tally->fired++;
	/* A link traces the faults of packets itself, since it knows their QPs. */
	if (trace_file && rule->kind > FAULT_LAST_PACKET_KIND)
		trace_add((struct trace_record){ .kind = TRACE_FAULT,
						 .value = rule->spec_number,
						 .qpn = TRACE_NO_QP },
			  NULL);
}
