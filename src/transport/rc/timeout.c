/*
 * The requester's ACK timeout. It uses up a retry and resends from the oldest PSN, unless the link
 * reports that the peer has not run since we sent. With no retry left, it is extended until the
 * path's minimum timeout has passed. After a loss, shorter probes come before it.
 */
#include "transport/rc/extension.h"

#define EXTENSION_NS (8 * NS_PER_MS)

enum {
	EXTENSIONS_PER_RETRY = 4,
	TIMEOUT_PER_LONGEST_PROBE = 4,
};

uint64_t rc_next_wait_ns(const struct rc_qp *qp, struct rc_wait *wait)
{
	uint64_t short_ns = qp->requester.probes_left && !wait->has_timed_out
				    ? qp->path->probe_ns << wait->probes
				    : 0;

	wait->ends_in_probe =
		short_ns && short_ns <= qp->attr.timeout_ns / TIMEOUT_PER_LONGEST_PROBE;
	return wait->ends_in_probe ? short_ns : qp->attr.timeout_ns;
}

bool rc_takes_probe(struct rc_qp *qp, struct rc_wait *wait)
{
	if (!wait->ends_in_probe) {
		wait->has_timed_out = true;
		rc_allow_probes(qp, RC_PROBES_PER_TIMEOUT);
		return false;
	}
	wait->probes++;
	qp->requester.probes_left -= qp->requester.probes_left > 0;
	return true;
}

/* ACKs do not restart the timer: a timeout is a whole period in which there was no progress. */
static void run_timer(struct rc_qp *qp)
{
	qp->requester.has_progressed = false;
	path_start_timer(qp->path, &qp->requester.timer, rc_next_wait_ns(qp, &qp->requester.wait));
}

NOINLINE void rc_start_timer(struct rc_qp *qp)
{
	if (!qp->attr.timeout_ns)
		return;
	silence_begin(qp->path, &qp->requester.silence);
	run_timer(qp);
}

bool rc_extend_timeout(struct rc_qp *qp, struct timer *timer, uint8_t *retries_used,
		       uint16_t *timeout_extensions)
{
	/*
	 * If retries are in use, every fourth extension is a resend, which lasts a whole timeout.
	 */
	unsigned resends = *retries_used ? *timeout_extensions / EXTENSIONS_PER_RETRY : 0;
	uint64_t waited_ns = (*retries_used + 1U + resends) * qp->attr.timeout_ns +
			     (*timeout_extensions - resends) * EXTENSION_NS;

	if (*retries_used < qp->attr.retry_count || waited_ns >= silence_min_timeout_ns(qp->path))
		return false;
	/*
	 * Resend now and then: a peer that finds several retries queued sends one response for all,
	 * which could be lost.
	 */
	if (++*timeout_extensions % EXTENSIONS_PER_RETRY == 0 && *retries_used) {
		--*retries_used;
		return false;
	}
	path_start_timer(qp->path, timer, EXTENSION_NS);
	return true;
}

void rc_on_timer(struct timer *timer, uint64_t now_ns)
{
	struct rc_qp *qp = container_of(timer, struct rc_qp, requester.timer);
	struct rc_requester *requester = &qp->requester;

	(void)now_ns;
	if (requester->awaits_rnr_timer) {
		requester->awaits_rnr_timer = false;
	} else if (!rc_expects_response(qp)) {
		/*
		 * Nothing is in flight, or the AckReq packet awaits room. Sending restarts the
		 * timer.
		 */
		return;
	} else if (!silence_is_loss(qp->path, &requester->silence) || requester->has_progressed ||
		   (qp->extension && qp->extension->ops->extends_timeout(qp))) {
		run_timer(qp);
		return;
	} else if (rc_takes_probe(qp, &requester->wait)) {
		count_event(qp->path->counters, COUNTER_RC_TIMEOUTS);
		rc_go_back(qp);
	} else {
		if (rc_extend_timeout(qp, timer, &requester->retries_used,
				      &requester->timeout_extensions))
			return;
		count_event(qp->path->counters, COUNTER_RC_TIMEOUTS);
		rc_retry(qp);
	}
	rc_progress(qp);
}
