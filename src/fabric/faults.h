/*
 * Loss, duplication, reordering and delay of the packets that a link sends. Each packet's fate is
 * drawn once, from the run's seed. A packet that is held back is a copy.
 */
#pragma once

#include "fabric/packet.h"
#include "util/list.h"
#include "util/random.h"
#include "util/timer.h"

struct link;

struct fault_queue {
	struct list held; /* by time of release */
	unsigned held_count;
	struct timer timer;
	struct random random;
	bool is_seeded;
};

void faults_init(struct link *link);

/* False if too many packets are being held. */
bool faults_send(struct link *link, const struct packet *packet);

/* Sends the held packets now, as far as there is room. */
void faults_release_all(struct link *link);

void faults_discard(struct link *link);
