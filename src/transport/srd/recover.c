/*
 * When to retransmit, and when to give up. A segment is overdue once it has had no response for a
 * whole period, but it may only be queued somewhere. So it is resent only if a later segment has
 * had a response, or if it is the newest and the peer is silent. Periods grow during silence, and
 * when a resend proves needless.
 */
#include "transport/srd/internal.h"

#define LOSSY_PERIOD_NS (500 * NS_PER_US)
/* A path that loses nothing can still fail to fetch a payload, but that is rare. */
#define LOSSLESS_PERIOD_NS (16 * NS_PER_MS)
#define BACK_OFF_LIMIT_NS (16 * NS_PER_MS)
#define ROUND_TRIP_LIMIT_NS (256 * NS_PER_MS)
/* The real adapter's timeout is not published. */
#define GIVE_UP_NS (2 * NS_PER_S)

enum {
	ROUND_TRIP_DECAY = 8,
	SILENCE_PER_PERIOD = 4,
};

void srd_start_period(struct srd_flow *flow)
{
	struct srd_requester *requester = &flow->requester;
	struct path *path = flow->path;
	uint64_t period_ns = path_limits(path).is_lossy ? LOSSY_PERIOD_NS : LOSSLESS_PERIOD_NS;
	uint64_t back_off_ns =
		MIN_OF(requester->silence_ns / SILENCE_PER_PERIOD, BACK_OFF_LIMIT_NS);

	requester->period_ns = MAX_OF(MAX_OF(period_ns, requester->round_trip_ns), back_off_ns);
	path_start_timer(path, &requester->period_timer, requester->period_ns);
}

static void adapt_round_trip(struct srd_requester *requester)
{
	if (requester->resent_needlessly)
		requester->round_trip_ns = MIN_OF(
			2 * MAX_OF(requester->round_trip_ns, LOSSY_PERIOD_NS), ROUND_TRIP_LIMIT_NS);
	else
		requester->round_trip_ns -= requester->round_trip_ns / ROUND_TRIP_DECAY;
	requester->resent_needlessly = false;
}

/* The period that has just ended is the one before requester->period. */
static bool is_overdue(const struct srd_requester *requester, const struct srd_segment *segment)
{
	return segment->request && !segment->needs_resending &&
	       requester->period - segment->sent_in_period > 1;
}

static void mark_for_resending(struct srd_requester *requester, struct srd_segment *segment)
{
	segment->needs_resending = true;
	requester->resends_due++;
}

static void mark_overtaken(struct srd_requester *requester)
{
	for (uint32_t psn = requester->oldest_psn; psn_is_before(psn, requester->overtaken_psn);
	     psn++)
		if (is_overdue(requester, segment_at(requester, psn)))
			mark_for_resending(requester, segment_at(requester, psn));
}

/* Resends the newest segment as a probe. Its response shows which earlier ones were lost. */
static void mark_probe(struct srd_requester *requester)
{
	uint32_t psn = requester->next_psn - 1;

	while (!segment_at(requester, psn)->request)
		psn--;
	if (is_overdue(requester, segment_at(requester, psn)))
		mark_for_resending(requester, segment_at(requester, psn));
}

static void resend_overdue(struct srd_flow *flow, bool was_heard)
{
	struct srd_requester *requester = &flow->requester;

	mark_overtaken(requester);
	if (!was_heard)
		mark_probe(requester);
	if (requester->resends_due) {
		++*counter(flow, flow->counts.timeouts);
		srd_send_due(flow);
	}
}

static void note_silent_period(struct srd_requester *requester)
{
	requester->silence_ns += requester->period_ns;
	for (uint32_t psn = requester->oldest_psn; psn != requester->next_psn; psn++)
		segment_at(requester, psn)->silence_us +=
			(uint32_t)(requester->period_ns / NS_PER_US);
}

static void give_up(struct srd_flow *flow)
{
	struct srd_requester *requester = &flow->requester;

	if (requester->heard_ever)
		++*counter(flow, flow->counts.give_ups);
	requester->silence_ns = 0;
	srd_flow_abort(flow, requester->heard_ever ? SRD_UNRESPONSIVE : SRD_UNREACHABLE);
}

void srd_on_period_timer(struct timer *timer, uint64_t now_ns)
{
	struct srd_flow *flow = container_of(timer, struct srd_flow, requester.period_timer);
	struct srd_requester *requester = &flow->requester;
	struct path *path = flow->path;
	bool was_heard = requester->heard_this_period;
	/* Unlike a real adapter, the peer responds only when its process runs. */
	bool could_respond = silence_is_loss(path, &requester->silence);

	(void)now_ns;
	requester->period++;
	requester->heard_ever |= was_heard;
	requester->heard_this_period = false;
	adapt_round_trip(requester);
	if (was_heard || !has_segments_in_flight(requester))
		requester->silence_ns = 0;
	else if (could_respond)
		note_silent_period(requester);
	if (!has_segments_in_flight(requester))
		return;
	if (requester->silence_ns >= GIVE_UP_NS &&
	    requester->silence_ns >= silence_min_timeout_ns(path)) {
		give_up(flow);
		return;
	}
	srd_start_period(flow);
	if (could_respond && (!was_heard || path_limits(path).is_lossy))
		resend_overdue(flow, was_heard);
}
