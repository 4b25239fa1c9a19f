/* Queues that any number of threads post to and poll, and that others add QPs to meanwhile. */
#pragma once

#include "stress/lifecycle/stories.h"

struct crowd;

/* It lasts as long as the current life, and has messages in flight from the start. */
struct crowd *crowd_open(const struct story *story);

/* Polls each CQ once. Each message that is done with makes way for a new one. */
void crowd_serve(struct crowd *crowd);

/* The same, having first armed a CQ and slept a little on its channel. For one thread only. */
void crowd_serve_after_event(struct crowd *crowd);

/* A body for life_run(): two more QPs on the crowd's CQs exchange a message, and go. */
void crowd_visit(void *argument);

/* Once alone: fails unless each message has arrived once. Returns how many there were. */
uint64_t crowd_drain(struct crowd *crowd);
