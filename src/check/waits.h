/*
 * What a program is waiting for, to explain a hang. The kernel layer's watchdog calls the
 * functions at the end twice a second.
 */
#pragma once

#include "check/queues.h"
#include "util/clock.h"

#define WAIT_LIMIT_NS (2 * NS_PER_S)

/* For the wrappers. `count` is 0 for an empty poll. */
void check_cq_polled(struct check_cq *cq, const struct ibv_wc *wcs, unsigned count);
void check_cq_arming(struct check_cq *cq, bool is_solicited_only);

void check_cq_raised_event(struct check_cq *cq);

/* The state of a QP's adapter, in this process. */
struct check_traffic {
	uint64_t now_ns;
	uint64_t rnr_naks; /* received so far */
	bool has_stopped;  /* nothing new has been sent or received for WAIT_LIMIT_NS */
};

/* Reports a request that has gone unanswered for WAIT_LIMIT_NS. */
void waits_look_at_qp(struct check_qp *qp, const struct check_traffic *traffic);

/* Whether the CQ has had a completion from before its arming for WAIT_LIMIT_NS. */
bool waits_has_missed(const struct check_cq *cq, uint64_t now_ns);
void waits_report_missed(struct check_cq *cq, bool is_certain);

/* Starts a finding about a thread that polls the CQ, or awaits its event. */
void waits_describe_cq(const struct check_cq *cq, struct finding *finding);

/* Appends what the QP has outstanding. */
void waits_describe_qp(const struct check_qp *qp, uint32_t receives, struct finding *finding);
