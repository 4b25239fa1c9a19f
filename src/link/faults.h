/*
 * Carries out faults on a link. One that no fault has concerned pays a single branch as it sends,
 * and nothing as it receives. A packet that is held back is a copy.
 */
#pragma once

#include "fault/action.h"
#include "link/packet.h"
#include "util/list.h"
#include "util/timer.h"

struct link;

struct link_faults {
	struct list held; /* by time of release */
	unsigned held_count;
	struct timer timer;
	struct fault_action_source actions; /* once the link is faulty */
};

void faults_init(struct link *link);

/*
 * For a device's link that knows its peer: makes it faulty if a fault now concerns it. It then
 * stays so, since its transports may still be recovering when the fault has ended.
 */
void faults_review(struct link *link);

/* False if too many packets are being held. */
bool faults_send(struct link *link, const struct packet *packet);

/* For any link: passes the packet to the device, unless an outage is in its way. */
void faults_receive(struct link *link, const struct rx_packet *rx_packet);

/* Whether an outage keeps every packet from passing. */
bool faults_cut_off(const struct link *link);

/* Sends the held packets now, as far as there is room. */
void faults_release_all(struct link *link);

/* Forgets every packet so far. */
void faults_discard(struct link *link);
