#include "fuzz/live/peer.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "engine/engine.h"
#include "engine/state.h"
#include "fuzz/input.h"
#include "fuzz/live/arena.h"
#include "fuzz/live/machine.h"
#include "fuzz/live/program.h"
#include "fuzz/live/wrap.h"
#include "link/shm/link.h"
#include "link/shm/shared_memory.h"
#include "support/suite.h"

enum {
	LINK_LIMIT = 8,
	GREETING_LIMIT = 256,
};

static bool misbehaves;
static const struct port_ops *true_ops;
static struct {
	uint8_t header[PACKET_HEADER_LIMIT];
	uint8_t header_length;
	uint32_t payload_length;
} last_seen;

WRAPPED(local_link_receive);
WRAPPED(shared_memory_send);
WRAPPED(process_vm_writev);

static void behave(void *unused)
{
	(void)unused;
	misbehaves = false;
	memset(&last_seen, 0, sizeof(last_seen));
}

int __wrap_shared_memory_send(int socket, const void *message, size_t size, int fd)
{
	uint8_t greeting[GREETING_LIMIT] = { 0 };

	assert_true(size < sizeof(greeting));
	memcpy(greeting, message, size);
	if (misbehaves && fuzz_one_in(8)) {
		if (fuzz_one_in(4))
			size = 1 + fuzz_below(size + 1);
		else
			fuzz_damage_fields(greeting, size);
	}
	return __real_shared_memory_send(socket, greeting, size, fd);
}

/*
 * A peer may ask for a write to any of its own addresses, but here those are the fuzzer's too. So
 * the guard_byte is a private byte, and only the arena is mapped.
 */
ssize_t __wrap_process_vm_writev(pid_t pid, const struct iovec *local, unsigned long local_count,
				 const struct iovec *remote, unsigned long remote_count,
				 unsigned long flags)
{
	uint8_t guard_byte;
	const struct iovec targets[] = { { &guard_byte, sizeof(guard_byte) }, remote[1] };

	assert_int_equal(pid, getpid());
	assert_int_equal(remote_count, ARRAY_SIZE(targets));
	if (arena_allows((uintptr_t)targets[1].iov_base, targets[1].iov_len, true))
		return syscall(SYS_process_vm_writev, pid, local, local_count, targets,
			       remote_count, flags);
	assert_true(misbehaves || !targets[1].iov_len);
	errno = EFAULT;
	return -1;
}

/* What matters in these structures comes first, and padding or payload after it. */
static void damage_start_of(void *structure, size_t size)
{
	size_t reach = (size_t)8 << fuzz_below(6);

	fuzz_damage_fields(structure, MIN_OF(size, reach));
}

static void damage_next_slot(const struct local_link *link)
{
	damage_start_of((void *)link->inbound.slot, sizeof(struct ring_slot));
}

/* AddressSanitizer knows nothing of bounds inside a mapping. */
static void assert_inside_ring(const struct local_link *link, const void *bytes, size_t length)
{
	assert_in_range((uintptr_t)bytes, (uintptr_t)link->inbound.memory,
			(uintptr_t)(link->inbound.memory + 1) - length);
}

static void receive(struct link *base, const struct rx_packet *rx_packet)
{
	const struct local_link *link = container_of(base, struct local_link, base);

	assert_in_range(rx_packet->header_length, 0, PACKET_HEADER_LIMIT);
	assert_in_range(rx_packet->payload_length, 0, PACKET_PAYLOAD_LIMIT);
	assert_inside_ring(link, rx_packet->header, rx_packet->header_length);
	if (rx_packet->payload)
		assert_inside_ring(link, rx_packet->payload, rx_packet->payload_length);
	memcpy(last_seen.header, rx_packet->header, rx_packet->header_length);
	last_seen.header_length = rx_packet->header_length;
	last_seen.payload_length = rx_packet->payload_length;
	if (fuzz_one_in(8))
		damage_next_slot(link);
	true_ops->receive(base, rx_packet);
}

bool __wrap_local_link_receive(struct local_link *link)
{
	struct port_ops watched_ops = *link->base.ops;
	bool has_received;

	if (!misbehaves)
		return __real_local_link_receive(link);
	if (fuzz_one_in(8))
		damage_next_slot(link);
	true_ops = link->base.ops;
	watched_ops.receive = receive;
	link->base.ops = &watched_ops;
	has_received = __real_local_link_receive(link);
	link->base.ops = true_ops;
	return has_received;
}

static struct local_link *pick_link(void)
{
	struct local_link *links[LINK_LIMIT];
	unsigned count = 0;

	list_for_each(port, &engine.ports) {
		list_for_each(node, &container_of(port, struct port, in_engine)->local_links) {
			struct local_link *link =
				container_of(node, struct local_link, base.in_port);

			if (link->memory && count < LINK_LIMIT)
				links[count++] = link;
		}
	}
	return count ? links[fuzz_below(count)] : NULL;
}

/* Like the last one that was received, and so nearly right. A flood of them fills the ring. */
static void forge_packets(struct local_link *link)
{
	static uint8_t filler[PACKET_PAYLOAD_LIMIT];
	struct iovec payload = { filler, fuzz_one_in(4) ? fuzz_below(sizeof(filler) + 1)
							: last_seen.payload_length };
	struct packet packet = { .header = last_seen.header,
				 .header_length = last_seen.header_length,
				 .payload = &payload,
				 .payload_parts = 1,
				 .payload_length = payload.iov_len };
	unsigned count = fuzz_one_in(16) ? RING_SLOTS : 1;

	packet.flags = fuzz_below(UINT8_MAX + 1) & (PACKET_REPLY | PACKET_STABLE);
	fuzz_damage_fields(last_seen.header, last_seen.header_length);
	while (count && link->base.transmit(&link->base, &packet))
		count--;
}

static void damage_access(struct link_access *access)
{
	switch (fuzz_below(4)) {
	case 0:
		damage_start_of(&access->writer, sizeof(access->writer));
		break;
	case 1:
		damage_start_of(&access->early_write_grant, sizeof(access->early_write_grant));
		break;
	case 2:
		damage_start_of(&access->share, sizeof(access->share));
		break;
	default:
		/* With one thread, a true offer is gone before the sender can look. */
		access->share.state = fuzz_below(LINK_SHARE_DONE + 1);
	}
}

static void forge_something(void)
{
	struct local_link *link;

	engine_enter();
	link = pick_link();
	switch (link ? fuzz_below(9) : UINT32_MAX) {
	case 0:
	case 1:
	case 2:
		forge_packets(link);
		break;
	case 3:
	case 8:
		damage_access(link->peer_access);
		break;
	case 4:
		damage_start_of(link->peer_status, sizeof(*link->peer_status));
		break;
	case 5:
		damage_start_of(link->outbound.memory, offsetof(struct ring_memory, slots));
		break;
	case 6:
		damage_next_slot(link);
		break;
	case 7:
		if (fuzz_one_in(2))
			damage_start_of(link->memory, offsetof(struct link_memory, statuses));
		else
			local_link_close_soon(link);
		break;
	default:
		break;
	}
	engine_leave();
}

void peer_fuzz_traffic(enum fabric_link link, unsigned odds)
{
	struct side *sides = program_open(program_pick_kit(), link);

	misbehaves = true;
	suite_defer(behave, NULL);
	program_set_up(sides);
	while (fuzz_has_more()) {
		if (fuzz_one_in(odds))
			forge_something();
		else
			program_step(program_pick(sides));
	}
	machine_settle();
}
