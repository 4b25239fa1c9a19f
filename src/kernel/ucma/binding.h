/* The ports that this process has bound. Everything here needs the engine's lock. */
#pragma once

#include "kernel/ucma/claims.h"
#include "kernel/ucma/device.h"

/* All zero is unbound. */
struct binding {
	struct claim claim;
	struct cm_device *device; /* NULL for a wildcard, which is claimed on every device */
	bool is_shared;           /* with others that allow it, until one listens */
	bool is_listening;
	struct binding *next; /* in its bucket */
};

/* Fill in the first three members. Port 0 becomes a free one. Returns 0 or -errno. */
int binding_take(struct binding *binding);

void binding_share(struct binding *binding);

/* Lets requests find it, on those of its devices that have started. Returns 0 or -errno. */
int binding_listen(struct binding *binding);

void binding_give_up(struct binding *binding);

/* The one that listens at that address and port of a device, or NULL. */
struct binding *binding_find_listener(const struct cm_device *device, const struct claim *wanted);

/* In a forked child. */
void bindings_forget_all(void);

static inline bool binding_covers(const struct binding *binding, const struct cm_device *device)
{
	return !binding->device || binding->device == device;
}
