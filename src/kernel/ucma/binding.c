#include "kernel/ucma/binding.h"

#include <errno.h>

#include "util/entropy.h"
#include "util/log.h"

enum {
	BUCKET_COUNT = 4096,
	/* Linux's default range. */
	FIRST_EPHEMERAL_PORT = 32768,
	EPHEMERAL_PORT_COUNT = 28232,
};

static struct binding *buckets[BUCKET_COUNT];

static struct binding **bucket_for(const struct claim *claim)
{
	return &buckets[claim->port % BUCKET_COUNT];
}

static struct claim whole_port(const struct claim *claim)
{
	return (struct claim){ claim->port_space, claim->port, in6addr_any, true, true };
}

/* Checks `claim` against the process's other bindings. Returns 0, or bind's -errno. */
static int find_conflict(const struct binding *binding, const struct claim *claim, bool is_shared)
{
	int err = 0;

	for (const struct binding *other = *bucket_for(claim); other && !err; other = other->next)
		if (other != binding && !(is_shared && other->is_shared))
			err = claim_conflict(claim, &other->claim);
	return err;
}

static int lock_everywhere(const struct binding *binding, bool is_shared)
{
	int err = 0;

	for (struct cm_device *device = cm_devices; device && !err; device = device->next)
		if (binding_covers(binding, device))
			err = claim_take(device->claims_fd, &binding->claim, is_shared);
	return err;
}

/*
 * Releases the binding's file locks. A range that another binding of this process also needs stays
 * locked, at the longest until the port's last binding goes.
 */
static void unlock_everywhere(const struct binding *binding)
{
	struct claim freed = whole_port(&binding->claim);

	if (find_conflict(binding, &freed, false)) {
		freed = binding->claim;
		freed.takes_whole_port = false;
	}
	if (find_conflict(binding, &freed, false))
		return;
	for (struct cm_device *device = cm_devices; device; device = device->next)
		claim_give_up(device->claims_fd, &freed);
}

void binding_share(struct binding *binding)
{
	binding->is_shared = true;
	(void)lock_everywhere(binding, true);
}

static int take_port(struct binding *binding, bool is_shared)
{
	int err = find_conflict(binding, &binding->claim, is_shared);

	if (err)
		return err;
	err = lock_everywhere(binding, is_shared);
	if (err)
		unlock_everywhere(binding);
	return err;
}

/*
 * Takes an ephemeral port. It first tries the one after the last, so that their file locks merge
 * (see claims.c). If that is taken, the search restarts at a random port.
 */
static int take_free_port(struct binding *binding)
{
	static uint64_t next;

	binding->claim.takes_whole_port = true;
	for (unsigned tries = 0; tries <= EPHEMERAL_PORT_COUNT; tries++) {
		int err;

		if (!next || tries == 1)
			next = entropy_draw() % EPHEMERAL_PORT_COUNT;
		binding->claim.port = FIRST_EPHEMERAL_PORT + next++ % EPHEMERAL_PORT_COUNT;
		err = take_port(binding, false);
		if (!err && binding->is_shared)
			binding_share(binding);
		if (err != -EADDRINUSE && err != -EADDRNOTAVAIL)
			return err;
	}
	return -EADDRNOTAVAIL;
}

int binding_take(struct binding *binding)
{
	uint16_t port = binding->claim.port;
	int err = port ? take_port(binding, binding->is_shared) : take_free_port(binding);

	if (err) {
		*binding = (struct binding){ 0 };
		return refuse(-err, "cannot bind rdma_cm port %u: %s", port, strerror(-err));
	}
	binding->next = *bucket_for(&binding->claim);
	*bucket_for(&binding->claim) = binding;
	return 0;
}

static int stop_sharing(struct binding *binding)
{
	int err = find_conflict(binding, &binding->claim, false);

	if (!err)
		err = lock_everywhere(binding, false);
	if (err) {
		binding_share(binding);
		return refuse(-err, "cannot listen on rdma_cm port %u while it is shared",
			      binding->claim.port);
	}
	binding->is_shared = false;
	return 0;
}

static void withdraw_everywhere(const struct binding *binding)
{
	for (struct cm_device *device = cm_devices; device; device = device->next)
		claim_withdraw(device->claims_fd, &binding->claim);
}

int binding_listen(struct binding *binding)
{
	int err = binding->is_shared ? stop_sharing(binding) : 0;

	if (err)
		return err;
	for (struct cm_device *device = cm_devices; device && !err; device = device->next)
		if (binding_covers(binding, device) && device->port)
			err = claim_announce(device->claims_fd, &binding->claim,
					     device->agent.slot);
	if (err)
		withdraw_everywhere(binding);
	binding->is_listening = !err;
	return err;
}

void binding_give_up(struct binding *binding)
{
	struct binding **link = bucket_for(&binding->claim);

	if (!binding->claim.port)
		return;
	if (binding->is_listening)
		withdraw_everywhere(binding);
	unlock_everywhere(binding);
	while (*link != binding)
		link = &(*link)->next;
	*link = binding->next;
	*binding = (struct binding){ 0 };
}

struct binding *binding_find_listener(const struct cm_device *device, const struct claim *wanted)
{
	struct binding *binding = *bucket_for(wanted);

	while (binding && !(binding->is_listening && binding_covers(binding, device) &&
			    claim_conflict(wanted, &binding->claim)))
		binding = binding->next;
	return binding;
}

void bindings_forget_all(void)
{
	memset(buckets, 0, sizeof(buckets));
}
