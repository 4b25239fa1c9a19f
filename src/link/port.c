#include "link/port.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "link/listener.h"
#include "link/shard.h"
#include "link/shm/idle_links.h"
#include "link/shm/ptracer.h"
#include "link/shm/shared_copy.h"
#include "link/udp/port.h"
#include "rundir/state.h"
#include "util/bits.h"
#include "util/files.h"
#include "util/log.h"
#include "util/private_fd.h"

static struct local_link *link_from(struct list *node)
{
	return container_of(node, struct local_link, base.in_port);
}

static int lock_slot(const struct port *port, short type)
{
	struct flock lock = {
		.l_type = type, .l_whence = SEEK_SET, .l_start = port->slot, .l_len = 1
	};

	return fcntl(port->claim_fd, F_OFD_SETLK, &lock) ? -errno : 0;
}

static int claim_slot(struct port *port)
{
	char adapter[FABRIC_ADDRESS_NAME_SIZE];

	fabric_address_name(&port->address, adapter);
	port->claim_fd =
		private_fd_adopt(state_open(port->fabric, O_RDWR | O_CREAT, "ports/%s", adapter));
	if (port->claim_fd < 0)
		return port->claim_fd;
	for (port->slot = 0; port->slot < port->slot_count; port->slot++) {
		int err = lock_slot(port, F_WRLCK);

		if (err != -EAGAIN && err != -EACCES)
			return err;
	}
	log_warn("this adapter already has its limit of %u processes with QPs; give some of them "
		 "another --addr",
		 port->slot_count);
	return -ENOMEM;
}

static void close_files(struct port *port)
{
	private_fd_close(port->mcast_fd);
	private_fd_close(port->claim_fd);
	arrivals_detach(port->arrivals);
	state_release(port->fabric);
	capture_close(port->capture);
	port->capture = NULL;
}

int port_open(struct port *port, struct reactor *reactor)
{
	struct user_error user_error;
	int err;

	port->reactor = reactor;
	port->claim_fd = -1;
	port->mcast_fd = -1;
	port->udp = NULL;
	port->hand_over_ops = NULL;
	port->arrivals = NULL;
	port->local_link_count = 0;
	port->has_channels = false;
	list_init(&port->local_links);
	list_init(&port->active_links);
	list_init(&port->idle_links);
	list_init(&port->granting_links);
	/* Check the file size limit now, rather than fail later when a link is made. */
	err = files_check_size(sizeof(struct link_memory));
	if (err)
		return err;
	err = state_hold(port->fabric, &user_error);
	if (err) {
		log_warn("%s", user_error.text);
		return err;
	}
	ptracer_admit_run(port->fabric);
	port->capture = capture_open(port->fabric);
	err = arrivals_attach(port->fabric, &port->arrivals);
	if (!err)
		err = claim_slot(port);
	if (!err)
		err = port_listen(port);
	if (err) {
		if (err != -ENOMEM)
			log_warn("cannot join fabric %s: %s%s", port->fabric->directory,
				 strerror(-err), log_advice(-err));
		close_files(port);
		return err;
	}
	port->arrival_count = arrivals_count(port->arrivals, &port->address, port->slot);
	if (port->faults)
		port->faults->port = port;
	err = port->fabric->link == FABRIC_LINK_UDP ? udp_port_open(port) : 0;
	if (err)
		port_close(port);
	return err;
}

void port_close(struct port *port)
{
	port_stop_listening(port);
	port_linger(port, PORT_EXIT_ORDERLY);
	list_for_each(node, &port->local_links)
		local_link_destroy(link_from(node));
	if (port->udp)
		udp_port_close(port->udp);
	if (port->faults)
		port->faults->port = NULL;
	/* Unlock explicitly: a child that is about to exec may hold a copy of the descriptor. */
	(void)lock_slot(port, F_UNLCK);
	close_files(port);
}

void port_abandon(struct port *port)
{
	list_for_each(node, &port->local_links)
		private_fd_close(link_from(node)->socket.fd);
	if (port->udp)
		udp_port_abandon(port->udp);
	private_fd_close(port->listener.fd);
	close_files(port);
}

bool port_slot_is_claimed(const struct port *port, unsigned slot)
{
	return slot == port->slot || files_is_locked(port->claim_fd, slot, 1);
}

bool port_adapter_exists(const struct fabric_config *fabric, const struct fabric_address *address)
{
	char adapter[FABRIC_ADDRESS_NAME_SIZE];

	fabric_address_name(address, adapter);
	return state_has(fabric, "ports/%s", adapter);
}

bool port_is_remote(const struct port *port, const struct fabric_address *address)
{
	return port->udp && !fabric_address_equal(address, &port->address);
}

unsigned port_peer_slot(const struct port *port, const struct fabric_address *address,
			unsigned slot)
{
	return port_is_remote(port, address) && !port->network->framing->names_slots ? 0 : slot;
}

int link_create(struct port *port, const struct fabric_address *address, unsigned slot,
		unsigned channel, struct link **link)
{
	if (port_is_remote(port, address))
		return udp_link_create(port->udp, address, slot, link);
	return local_link_create(port, address, slot, channel, LOCAL_LINK_FOR_DEVICE, link);
}

static NOINLINE unsigned retry_blocked(struct local_link *link)
{
	uint32_t produced = link->outbound.produced;

	link->base.is_blocked = false;
	local_link_send_backlog(link);
	link->base.ops->resume(&link->base);
	if (!link->base.is_blocked)
		local_link_set_replies_pending(link, false);
	return (link->outbound.produced != produced ? PORT_WORKED : 0) |
	       (link->base.is_blocked ? PORT_BLOCKED : 0);
}

inline unsigned local_link_poll(struct local_link *link)
{
	unsigned activity = 0;

	if (likely(link->memory) && ring_has_packet(&link->inbound) && link->base.device_state &&
	    local_link_receive(link)) {
		local_link_activate(link);
		activity |= PORT_WORKED;
	}
	if (unlikely(link->has_references_out) && shared_copy_help(link))
		activity |= PORT_WORKED;
	if (unlikely(link->base.is_blocked))
		activity |= retry_blocked(link);
	return activity;
}

/* A packet may move links into or out of a shard, so this walks the one list that has them all. */
static NOINLINE unsigned poll_every_link(struct port *port)
{
	unsigned activity = port->udp ? udp_port_poll(port->udp) : 0;

	list_for_each(node, &port->local_links)
		activity |= local_link_poll(link_from(node));
	return activity;
}

inline unsigned port_poll(struct port *port)
{
	unsigned activity = 0;

	idle_links_check(port);
	if (shards_exist())
		return poll_every_link(port);
	list_for_each(node, &port->active_links)
		activity |= local_link_poll(local_link_in_poll(node));
	if (port->udp)
		activity |= udp_port_poll(port->udp);
	return activity;
}

void port_catch_up(struct port *port)
{
	list_for_each(node, &port->local_links) {
		local_link_take_whole_batches(link_from(node));
		local_link_activate(link_from(node));
	}
	for (unsigned batch = 0; batch < RING_SLOTS / PORT_BATCH_LIMIT; batch++)
		if (!(port_poll(port) & PORT_WORKED))
			break;
	if (port->udp)
		udp_port_flush(port->udp);
}

bool port_wake_for(struct port *port, enum link_wake wake)
{
	bool changed = false;

	list_for_each(node, &port->local_links)
		changed |= local_link_wake_for(link_from(node), wake);
	if (port->udp)
		changed |= udp_port_wake_for(port->udp, wake);
	return changed;
}

void port_revoke(struct port *port, const void *start, size_t length)
{
	list_for_each(node, &port->local_links)
		local_link_path_ops.revoke(&link_from(node)->base.path, start, length);
}

void port_review_faults(struct port *port)
{
	port_revoke_early_writes(port);
	list_for_each(node, &port->local_links)
		local_link_review_faults(link_from(node));
	if (port->udp)
		udp_port_review_faults(port->udp);
}

void port_linger(struct port *port, enum port_exit how)
{
	list_for_each(node, &port->local_links) {
		if (link_from(node)->base.is_faulty)
			link_repeat_replies(&link_from(node)->base);
		local_link_pass_backlog_on(link_from(node));
	}
	if (port->udp)
		udp_port_linger(port->udp, how == PORT_EXIT_ORDERLY);
}
