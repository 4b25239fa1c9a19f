/*
 * Applies injected faults to a link's packets. A link that no fault has ever concerned pays one
 * branch when it sends, and nothing when it receives. Delayed packets are held as copies.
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

/* Sends the packet through the faults in force. False if too many packets are being held. */
bool faults_send(struct link *link, const struct packet *packet);

/* Passes the packet to the device, unless an outage drops it. The link need not be faulty. */
void faults_receive(struct link *link, const struct rx_packet *rx_packet);

/* Whether an outage keeps every packet from passing. */
bool faults_cut_off(const struct link *link);

/* Sends the held packets now, as far as there is room. */
void faults_release_all(struct link *link);

/* Frees the held packets and the record of those sent. */
void faults_discard(struct link *link);
