#include "kernel/hangs/watchdog.h"

#include "check/waits.h"
#include "config/run_config.h"
#include "engine/work.h"
#include "kernel/adapter.h"
#include "kernel/hangs/threads.h"
#include "kernel/ucma/audit.h"
#include "kernel/uverbs/queue.h"

#define INTERVAL_NS (500 * NS_PER_MS)

enum {
	DESCRIBED_QP_LIMIT = 3
};

static struct watchdog {
	unsigned holds;
	struct timer timer;
	uint64_t activity; /* a sum that any packet or completion changes */
	uint64_t active_at_ns;
} watchdog;

/* NOLINTBEGIN(bugprone-macro-parentheses): `object` is being declared */
#define for_each_object(object, kind)                                                              \
	for (uint32_t handle = 0; handle < object_handles.size; handle++)                          \
		for (const struct object *object = object_of_handle(&kind##_type, handle);         \
		     object && object->kind && object->kind->check; object = NULL)
/* NOLINTEND(bugprone-macro-parentheses) */

static uint64_t measure_activity(void)
{
	const struct run_config *run = run_config_get();
	uint64_t activity = 0;

	for (unsigned i = 0; i < run->device_count; i++) {
		const struct nic *nic = adapter_if_started(&run->devices[i]);

		if (nic)
			activity += counters_progress(nic->counters) +
				    nic->counters->value[COUNTER_RX_PKTS];
	}
	for_each_object(object, cq)
		activity += object->cq->check->polled;
	return activity;
}

static struct nic_qp_sample sample_of(const struct object *qp)
{
	struct nic_qp_sample sample = { 0 };

	qp->driver->sample_qp(qp->qp, &sample);
	return sample;
}

static void look_at_qps(uint64_t now_ns, bool has_stopped)
{
	for_each_object(object, qp) {
		const struct counters *counters = object->context->device.nic->counters;
		struct check_qp *qp = object->qp->check;

		if (qp->settings.state != IBV_QPS_ERR && sample_of(object).state == IBV_QPS_ERR)
			check_qp_entered(qp, IBV_QPS_ERR);
		waits_look_at_qp(qp, &(struct check_traffic){
					     now_ns, counters->value[COUNTER_RC_RNR_NAKS_RECEIVED],
					     has_stopped });
	}
}

static bool is_poller(pid_t thread)
{
	for_each_object(object, cq)
		if (object->cq->check->poller == thread)
			return true;
	return false;
}

/* Whether a thread is blocked in ibv_get_cq_event() on the CQ's channel. */
static bool is_awaited(const struct object *cq, const struct thread_states *threads)
{
	const struct event_file *channel = queue_of(cq)->completions.file;

	for (unsigned i = 0; channel && i < threads->reader_count; i++)
		if (event_file_find_channel(cq->context, threads->read_fds[i]) == channel)
			return true;
	return false;
}

/* A thread in poll() may be waiting for other descriptors. */
static bool may_be_awaited(const struct object *cq, const struct thread_states *threads)
{
	return is_awaited(cq, threads) ||
	       (queue_of(cq)->completions.file && threads->one_polls_descriptors);
}

static void look_for_missed_completions(uint64_t now_ns)
{
	for_each_object(object, cq) {
		struct thread_states threads;

		if (!waits_has_missed(object->cq->check, now_ns) ||
		    event_source_has_unread(&queue_of(object)->completions))
			continue;
		threads = threads_look(is_poller);
		if (may_be_awaited(object, &threads))
			waits_report_missed(object->cq->check, is_awaited(object, &threads));
	}
}

static bool has_address_handle(void)
{
	for (uint32_t handle = 0; handle < object_handles.size; handle++)
		if (object_of_handle(&ah_type, handle))
			return true;
	return false;
}

/* A QP that has never been connected or used belongs to a server that awaits its first client. */
static bool awaits_peer(const struct check_qp *qp)
{
	bool is_datagram = qp->settings.type == IBV_QPT_UD || qp->settings.type == IBV_QPT_DRIVER;

	return qp->settings.has_peer || qp->requests_begun || qp->receive ||
	       (is_datagram && has_address_handle());
}

/*
 * Returns false if no QP of the CQ has a peer to wait for, or if another finding gives the reason,
 * as one does for each request that stays unanswered.
 */
static bool describe_wait(const struct check_cq *cq, struct finding *finding)
{
	bool is_explained = cq->has_reported_miss;
	unsigned count = 0;

	waits_describe_cq(cq, finding);
	for_each_object(object, qp) {
		const struct check_qp *qp = object->qp->check;

		if ((qp->send_cq != cq && qp->recv_cq != cq) || !awaits_peer(qp))
			continue;
		is_explained |= !list_is_empty(&qp->requests);
		if (count++ < DESCRIBED_QP_LIMIT)
			waits_describe_qp(qp, sample_of(object).receives, finding);
	}
	if (count > DESCRIBED_QP_LIMIT)
		finding_add(finding, "; and it has %u more QPs", count - DESCRIBED_QP_LIMIT);
	return count && !is_explained;
}

/* A process that waits for something other than a CQ sends a finding without a message. */
static void offer_wait(void)
{
	const struct thread_states threads = threads_look(is_poller);
	struct finding finding;

	if (!threads.are_all_waiting)
		return;
	for_each_object(object, cq) {
		const struct check_cq *cq = object->cq->check;

		if ((cq->poller || is_awaited(object, &threads) ||
		     (cq->armed_at_ns && may_be_awaited(object, &threads))) &&
		    describe_wait(cq, &finding)) {
			finding_offer(&finding);
			return;
		}
	}
	finding_offer(&(struct finding){ .rule = RULE_HANG });
}

static void look(struct timer *timer, uint64_t now_ns)
{
	uint64_t activity = measure_activity();
	bool has_stopped;

	if (activity != watchdog.activity)
		watchdog.active_at_ns = now_ns;
	watchdog.activity = activity;
	has_stopped = now_ns >= watchdog.active_at_ns + WAIT_LIMIT_NS;
	look_at_qps(now_ns, has_stopped);
	look_for_missed_completions(now_ns);
	cm_audit_look_again(now_ns);
	if (has_stopped)
		offer_wait();
	for_each_object(object, cq) {
		object->cq->check->poller = 0;
		object->cq->check->wants_poller = true;
	}
	engine_set_timer(timer, clock_now_ns() + INTERVAL_NS);
}

static bool is_wanted(void)
{
	return run_config_get() && run_config_get()->is_checked;
}

void watchdog_hold(void)
{
	if (!is_wanted() || watchdog.holds++)
		return;
	watchdog.active_at_ns = clock_now_ns();
	timer_init(&watchdog.timer, look);
	engine_set_timer(&watchdog.timer, watchdog.active_at_ns + INTERVAL_NS);
}

void watchdog_release(void)
{
	if (watchdog.holds && --watchdog.holds == 0)
		engine_set_timer(&watchdog.timer, NEVER_NS);
}

void watchdog_reset_in_child(void)
{
	watchdog = (struct watchdog){ 0 };
}
