#include "link/faults.h"

#include <stdlib.h>

#include "link/packet_copy.h"
#include "link/port.h"
#include "link/trace.h"
#include "util/bits.h"

enum {
	HELD_LIMIT = 1024
};

#define FULL_RING_RETRY_NS (50 * NS_PER_US)

static void free_held(struct link_faults *queue, struct packet_copy *held)
{
	list_remove(&held->in_queue);
	queue->held_count--;
	free(held);
}

/* Sends the held packets that are due by `due_ns`. Returns when to call it again. */
static uint64_t release_due(struct link *link, uint64_t due_ns, uint64_t now_ns)
{
	list_for_each(node, &link->faults.held) {
		struct packet_copy *held = packet_copy_from(node);

		if (held->release_ns > due_ns)
			return held->release_ns;
		if (!faults_cut_off(link) && !link->transmit(link, &held->packet))
			return now_ns + FULL_RING_RETRY_NS;
		free_held(&link->faults, held);
	}
	return NEVER_NS;
}

static void on_timer_expired(struct timer *timer, uint64_t now_ns)
{
	struct link *link = container_of(timer, struct link, faults.timer);

	timer_set(&link->port->reactor->timers, timer, release_due(link, now_ns, now_ns));
}

/* Queues a copy of the packet until `release_ns`. If memory runs out, the packet is lost. */
static void hold(struct link *link, const struct packet *packet, uint64_t release_ns)
{
	struct link_faults *queue = &link->faults;
	struct packet_copy *held = packet_copy(packet);
	struct list *before = queue->held.prev;

	if (!held)
		return;
	held->release_ns = release_ns;
	while (before != &queue->held && packet_copy_from(before)->release_ns > release_ns)
		before = before->prev;
	list_insert_after(before, &held->in_queue);
	queue->held_count++;
	timer_advance(&link->port->reactor->timers, &queue->timer, release_ns);
}

static void send_after(struct link *link, const struct packet *packet, uint64_t delay_ns)
{
	uint64_t now_ns = clock_now_ns();
	bool others_are_due;

	/*
	 * Release held packets here too: a process that seldom runs could otherwise use up a peer's
	 * retries before its timer fires.
	 */
	(void)release_due(link, now_ns, now_ns);
	/* Queue behind packets that are due: only one chosen for reordering may be overtaken. */
	others_are_due = link->faults.held_count &&
			 packet_copy_from(link->faults.held.next)->release_ns <= now_ns;
	if (delay_ns || others_are_due || !link->transmit(link, packet))
		hold(link, packet, now_ns + delay_ns);
}

bool faults_cut_off(const struct link *link)
{
	return link->is_faulty && fault_set_cuts_off(link->port->faults, &link->peer_address);
}

static void apply_action(struct link *link, struct packet packet, struct fault_action fault_action)
{
	uint64_t *counters = link->port->counters->value;

	if (fault_action.is_lost) {
		counters[COUNTER_FAULT_LOST]++;
		capture_dropped(link, &packet, COUNTER_FAULT_LOST);
		return;
	}
	counters[COUNTER_FAULT_CORRUPTED] += fault_action.is_corrupt;
	counters[COUNTER_FAULT_DUPLICATED] += fault_action.is_duplicated;
	counters[COUNTER_FAULT_DELAYED] += fault_action.delay_ns > 0;
	counters[COUNTER_FAULT_REORDERED] += fault_action.reorder_delay_ns > 0;
	if (fault_action.is_corrupt)
		packet.flags |= PACKET_CORRUPT;
	send_after(link, &packet, fault_action.delay_ns + fault_action.reorder_delay_ns);
	if (fault_action.is_duplicated)
		send_after(link, &packet, fault_action.delay_ns + fault_action.reorder_delay_ns);
}

bool faults_send(struct link *link, const struct packet *packet)
{
	struct fault_set *set = link->port->faults;
	struct fault_action fault_action = { 0 };

	if (faults_cut_off(link)) {
		link->port->counters->value[COUNTER_FAULT_CUT_OFF]++;
		fault_set_count_cut_off(set, &link->peer_address);
		capture_dropped(link, packet, COUNTER_FAULT_CUT_OFF);
		return true;
	}
	if (link->faults.held_count >= HELD_LIMIT)
		return false;
	if (set->kinds_in_force & FAULT_PACKET_KINDS)
		fault_action = fault_action_decide(&link->faults.actions, packet,
						   packet->flags & (PACKET_RESENT | PACKET_PROBE));
	if (trace_file && fault_action.rule)
		trace_packet_fault(link, packet, fault_action.rule->spec_number);
	apply_action(link, *packet, fault_action);
	fault_set_count_packet(set, &link->peer_address);
	return true;
}

void faults_receive(struct link *link, const struct rx_packet *rx_packet)
{
	/* An early write was stored before the outage, and its requester has completed it. */
	if (faults_cut_off(link) && !rx_packet->is_placed) {
		count_drop(link->port->counters, COUNTER_FAULT_CUT_OFF);
		fault_set_count_cut_off(link->port->faults, &link->peer_address);
	} else {
		link->port->ops->receive(link, rx_packet);
	}
}

void faults_review(struct link *link)
{
	struct port *port = link->port;

	if (link->is_faulty || !port->faults ||
	    !fault_set_concerns(port->faults, &link->peer_address))
		return;
	port->faulty_ops = *port->ops;
	port->faulty_ops.receive = faults_receive;
	/* On a captured link, the capture's receive() comes first and calls faults_receive(). */
	if (!link->is_captured)
		link->ops = &port->faulty_ops;
	link->is_faulty = true;
	fault_action_source_init(&link->faults.actions, port->faults, port->fabric->seed,
				 &port->address, &link->peer_address);
}

void faults_init(struct link *link)
{
	list_init(&link->faults.held);
	timer_init(&link->faults.timer, on_timer_expired);
}

void faults_release_all(struct link *link)
{
	(void)release_due(link, NEVER_NS, 0);
}

void faults_discard(struct link *link)
{
	timer_cancel(&link->port->reactor->timers, &link->faults.timer);
	list_for_each(node, &link->faults.held)
		free_held(&link->faults, packet_copy_from(node));
	fault_keys_free(&link->faults.actions.fault_keys);
}
