#include "kernel/faults/calls.h"

#include <unistd.h>

#include "engine/engine.h"
#include "engine/work.h"
#include "kernel/uverbs/queue.h"
#include "util/caller_state.h"
#include "util/log.h"

enum {
	/* Under `slow`, a thread makes this many long pauses, then as many short ones, and so on.
	 */
	SLOW_TURN_LENGTH = 16,
	SHORT_PAUSE_DIVISOR = 16,
};

bool doorbells_may_be_late;

/*
 * The queue that this thread last posted a receive to, unless it has since sent or taken a
 * completion. `slow` pauses only once for a series of receives, or filling a queue would use up its
 * count.
 */
static _Thread_local const struct object *queue_being_filled;

static struct nic *nic_of(const struct object *object)
{
	return object->context->device.nic;
}

static const struct fault_rule *fire(const struct object *object, enum fault_kind kind, int subject)
{
	struct fault_qp qp = { 0 };

	if (!object || !nic_of(object)->faults || !fault_set_has(nic_of(object)->faults, kind))
		return NULL;
	if (object->type == &qp_type)
		qp = (struct fault_qp){ true, (uint8_t)object->qp->type, object->qp->qpn };
	return fault_set_fire(nic_of(object)->faults, kind, subject, qp.has_number ? &qp : NULL);
}

/* 0 for the main thread. The others are numbered as they first ask, under the engine's lock. */
static unsigned thread_number(void)
{
	static _Thread_local unsigned number;
	static unsigned last_number;

	if (gettid() == getpid())
		return 0;
	if (!number)
		number = ++last_number;
	return number;
}

/*
 * Two peers that paused alike would stay in step. So neighbouring hosts, processes and threads take
 * turns at the long pauses, and the seed's lowest bit says which begin.
 */
static uint64_t slowness_ns(const struct object *object)
{
	static _Thread_local uint64_t pauses;
	const struct fault_rule *rule = fire(object, FAULT_SLOW, FAULT_ANY_SUBJECT);
	const struct nic_config *config;
	const struct port *port;
	uint64_t turn;

	if (!rule)
		return 0;
	config = object->context->config;
	port = nic_of(object)->faults->port;
	turn = config->fabric->seed + config->host_number + (port ? port->slot : 0) +
	       thread_number() + pauses++ / SLOW_TURN_LENGTH;
	return turn % 2 ? rule->amount / SHORT_PAUSE_DIVISOR : rule->amount;
}

/* Releases the lock, and has the engine's thread run the devices during the pause. */
static void unlock_and_pause(uint64_t pause_ns)
{
	struct timespec left = timespec_from_ns(pause_ns);
	struct caller_state caller = caller_state_save();

	if (pause_ns)
		engine_expect_sleep();
	engine_unlock();
	while (pause_ns && nanosleep(&left, &left) && errno == EINTR)
		continue;
	caller_state_restore(caller);
}

static int failure_of(const struct object *object, enum fault_call call)
{
	const struct fault_rule *rule = fire(object, FAULT_FAIL, (int)call);

	if (!rule)
		return 0;
	count_event(nic_of(object)->counters, COUNTER_FAULT_FAILED_VERBS);
	return -refuse((int)rule->amount, "%s: --fault fails this call", fault_verbs[call]);
}

int call_faults_before_post(enum fault_call call, const struct object_type *type, uint32_t handle)
{
	const struct object *object;
	uint64_t pause_ns = 0;
	int error;

	engine_lock();
	object = object_of_handle(type, handle);
	error = failure_of(object, call);
	if (call == FAULT_POST_RECV && object != queue_being_filled)
		pause_ns = slowness_ns(object);
	queue_being_filled = call == FAULT_POST_RECV ? object : NULL;
	unlock_and_pause(pause_ns);
	return error;
}

int call_faults_before_poll(uint32_t cq_handle)
{
	int error;

	engine_lock();
	error = failure_of(object_of_handle(&cq_type, cq_handle), FAULT_POLL_CQ);
	engine_unlock();
	return error;
}

void call_faults_after_completions(uint32_t cq_handle)
{
	queue_being_filled = NULL;
	engine_lock();
	unlock_and_pause(slowness_ns(object_of_handle(&cq_type, cq_handle)));
}

void call_faults_before_arm(uint32_t cq_handle)
{
	const struct fault_rule *rule;

	engine_lock();
	rule = fire(object_of_handle(&cq_type, cq_handle), FAULT_LATE_ARM, FAULT_ANY_SUBJECT);
	unlock_and_pause(rule ? rule->amount : 0);
}

static void ring_late(struct timer *timer, uint64_t now_ns)
{
	const struct object *qp = &container_of(timer, struct queue, late_doorbell)->object;

	(void)now_ns;
	qp->qp->has_late_doorbell = false;
	qp->driver->sq_doorbell(qp->qp);
}

void call_faults_add_qp(const struct object *qp)
{
	timer_init(&queue_of(qp)->late_doorbell, ring_late);
}

void call_faults_forget_qp(const struct object *qp)
{
	if (queue_of(qp)->late_doorbell.deadline_ns != NEVER_NS)
		engine_set_timer(&queue_of(qp)->late_doorbell, NEVER_NS);
}

bool call_faults_delay_doorbell(const struct object *qp)
{
	struct queue *queue = queue_of(qp);
	const struct fault_rule *rule;

	if (queue->settings.state != IBV_QPS_RTS)
		return false;
	if (qp->qp->has_late_doorbell)
		return true;
	rule = fire(qp, FAULT_LATE_READ, FAULT_ANY_SUBJECT);
	qp->qp->has_late_doorbell = rule;
	if (rule)
		engine_set_timer(&queue->late_doorbell, clock_now_ns() + rule->amount);
	return rule;
}
