/* The ports that this process has bound. Everything here needs the engine's lock. */
#pragma once

#include "kernel/ucma/claims.h"
#include "kernel/ucma/device.h"

/* A zeroed binding is unbound. */
struct binding {
	struct claim claim;
	struct cm_device *device; /* NULL for a wildcard, which is claimed on every device */
	bool is_shared;           /* by REUSEADDR, until one of the sharers listens */
	bool is_listening;
	struct binding *next; /* in its bucket */
};

/* The caller sets claim, device and is_shared. Port 0 picks a free port. Returns 0 or -errno. */
int binding_take(struct binding *binding);

void binding_share(struct binding *binding);

/*
 * Lets connection requests find the binding, on each started device that it covers. Returns 0 or
 * -errno.
 */
int binding_listen(struct binding *binding);

void binding_give_up(struct binding *binding);

/* The binding that listens on the device at the address and port in `wanted`, or NULL. */
struct binding *binding_find_listener(const struct cm_device *device, const struct claim *wanted);

/* In a forked child. */
void bindings_forget_all(void);

static inline bool binding_covers(const struct binding *binding, const struct cm_device *device)
{
	return !binding->device || binding->device == device;
}
