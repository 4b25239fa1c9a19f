/* Queues that any number of threads post to and poll, and that others add QPs to meanwhile. */
#pragma once

#include "stress/lifecycle/scenarios.h"

struct shared_queues;

/* It lasts as long as the current scope, and has messages in flight from the start. */
struct shared_queues *shared_queues_open(const struct scenario *scenario);

/* Polls each CQ once, and posts a new message for each one that has completed. */
void shared_queues_poll(struct shared_queues *queues);

/* The same, having first armed a CQ and slept a little on its channel. For one thread only. */
void shared_queues_poll_after_event(struct shared_queues *queues);

/* A body for scope_run(): two more QPs on the shared CQs exchange a message, and go. */
void shared_queues_add_qps(void *argument);

/* Once alone: fails unless each message has arrived once. Returns how many there were. */
uint64_t shared_queues_drain(struct shared_queues *queues);
