/*
 * Counts the memory that Linux would lock for a process's objects: its MRs, and the queues and
 * counters that an adapter keeps in the program's memory. RLIMIT_MEMLOCK is not enforced, since
 * an ordinary user cannot raise it. `--fault memlock=` is, and `--check` notes when the real limit
 * would have been passed. Everything here needs the engine's lock.
 */
#pragma once

#include "kernel/uverbs/object.h"

/* Counts a range until the object is freed. Returns 0, or -ENOMEM at the fault's limit. */
int locked_memory_add(struct object *object, uint64_t address, uint64_t length);
void locked_memory_release(struct object *object);

/* For nic_context.pin. */
int locked_memory_pin_queue(const struct nic_context *device, uint64_t address, uint64_t size,
			    bool is_written);
