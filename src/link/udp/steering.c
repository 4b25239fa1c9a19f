/* Finding each member's place in the kernel's group of sockets, and steering datagrams there. */
#include <fcntl.h>
#include <linux/filter.h>
#include <unistd.h>

#include "link/udp/group.h"
#include "util/bits.h"
#include "util/caller_state.h"
#include "util/clock.h"
#include "util/entropy.h"
#include "util/files.h"

/* The first word of a probe. No packet of any framing starts with it. */
#define PROBE_MARK UINT32_C(0xff767370)
/* If the BPF program returns this, the kernel picks a socket by the sender's address. */
#define NO_PLACE UINT32_MAX
#define SURVEY_INTERVAL_NS (100 * NS_PER_MS)

enum {
	STEERED_SLOTS = 256
};

/* `mark` and `place` are big-endian, for the BPF program. */
struct probe {
	uint32_t mark;
	uint32_t place;
	uint32_t survey;
};

/* The contents of the group's file. */
struct socket_places {
	uint16_t places[STEERED_SLOTS]; /* by slot, counting from 1; 0 if unknown */
	unsigned count;
};

static struct socket_places read_socket_places(const struct udp_group *group)
{
	struct socket_places socket_places = { 0 };
	ssize_t size = pread(group->file, socket_places.places, sizeof(socket_places.places), 0);

	socket_places.count =
		size > 0 ? (unsigned)((size_t)size / sizeof(socket_places.places[0])) : 0;
	return socket_places;
}

static void attach_program(const struct udp_group *group, const struct udp_socket *sock,
			   const struct socket_places *socket_places)
{
	const struct udp_slot_field field = group->slot_field;
	const struct sock_filter opening[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct probe, mark)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, PROBE_MARK, 0, 2),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct probe, place)),
		BPF_STMT(BPF_RET | BPF_A, 0),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, field.offset),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, field.mask),
	};
	struct sock_filter code[ARRAY_SIZE(opening) + (size_t)2 * STEERED_SLOTS + 1];
	struct sock_filter *next = mempcpy(code, opening, sizeof(opening));
	struct sock_fprog program = { .filter = code };

	for (unsigned slot = 0; slot < socket_places->count; slot++) {
		*next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K,
						       field_prep(field.mask, field.first + slot),
						       0, 1);
		*next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K,
						       socket_places->places[slot] - 1U);
	}
	*next++ = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, NO_PLACE);
	program.len = (unsigned short)(next - code);
	setsockopt(sock->fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program));
}

/*
 * Attaches a BPF program for the current places, and returns how many slots are listed. No lock is
 * taken, so it reads the file again in case it has undone another member's change.
 */
static unsigned steer(const struct udp_group *group, const struct udp_socket *sock)
{
	struct socket_places socket_places = read_socket_places(group);
	struct socket_places attached;

	do {
		attached = socket_places;
		attach_program(group, sock, &attached);
		socket_places = read_socket_places(group);
	} while (memcmp(&socket_places, &attached, sizeof(socket_places)) != 0);
	return socket_places.count;
}

void udp_group_survey(struct udp_group *group, const struct udp_socket *sock)
{
	uint64_t now_ns = clock_now_ns();
	struct probe probe = { .mark = htonl(PROBE_MARK) };
	union udp_sockaddr address;
	socklen_t size = udp_to_sockaddr(&sock->endpoint, &address);
	struct caller_state caller;
	unsigned places;

	if (now_ns - group->surveyed_at_ns < SURVEY_INTERVAL_NS)
		return;
	group->surveyed_at_ns = now_ns;
	caller = caller_state_save();
	/* Slots are claimed from the lowest up, so there are no more members than this. */
	places = steer(group, sock);
	places = MIN_OF(MAX_OF(places, group->slot + 1), STEERED_SLOTS);
	probe.survey = (uint32_t)entropy_draw();
	for (unsigned place = 0; place < places; place++) {
		probe.place = htonl(place);
		(void)sendto(sock->fd, &probe, sizeof(probe), 0, &address.any, size);
	}
	caller_state_restore(caller);
}

void udp_group_check_place(struct udp_group *group, const struct udp_socket *sock)
{
	if (files_is_locked(group->file, group->place + 1, 0))
		return;
	for (unsigned place = 0; place < group->place; place++)
		if (!files_is_locked(group->file, place, 1))
			udp_group_survey(group, sock);
}

static int lock_place(const struct udp_group *group, unsigned place, short type)
{
	struct flock lock = { .l_type = type, .l_start = place, .l_len = 1 };

	return fcntl(group->file, F_OFD_SETLK, &lock);
}

static void claim_place(struct udp_group *group, const struct udp_socket *sock, uint32_t place)
{
	struct caller_state caller = caller_state_save();
	uint16_t entry = (uint16_t)(place + 1);

	if (place != group->place && !lock_place(group, place, F_RDLCK)) {
		lock_place(group, group->place, F_UNLCK);
		group->place = place;
	}
	if (pwrite(group->file, &entry, sizeof(entry), (off_t)(group->slot * sizeof(entry))) > 0)
		steer(group, sock);
	caller_state_restore(caller);
}

bool udp_group_take_probe(struct udp_group *group, const struct udp_socket *sock,
			  const struct udp_aggregate *aggregate)
{
	struct probe probe;

	if (likely(aggregate->length != sizeof(probe)) ||
	    !udp_same_host(&aggregate->from, &sock->endpoint) ||
	    aggregate->from.port != sock->endpoint.port)
		return false;
	memcpy(&probe, aggregate->bytes, sizeof(probe));
	if (probe.mark != htonl(PROBE_MARK))
		return false;
	/*
	 * Only a survey's first probe counts. Later ones were for vacant places, and came by
	 * chance.
	 */
	if (probe.survey != group->answered_survey && group->slot < STEERED_SLOTS &&
	    ntohl(probe.place) < STEERED_SLOTS)
		claim_place(group, sock, ntohl(probe.place));
	group->answered_survey = probe.survey;
	return true;
}
