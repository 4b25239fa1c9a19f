/*
 * The processes of one adapter, each with a socket on the same address and port (SO_REUSEPORT).
 *
 * They share the file ports/ADDRESS.udp. Each member locks the byte of its place, which tells a
 * port that this fabric uses from one that somebody else does. It lists each slot's place in the
 * kernel's group of sockets, from which a BPF program steers datagrams. The kernel moves sockets
 * about as others close, and says nothing; so members send probes to each place, and see who gets
 * them. Steering only saves work: a datagram that reaches the wrong process is handed over.
 */
#pragma once

#include "link/udp/socket.h"
#include "rundir/config.h"

struct udp_group {
	int file;
	unsigned slot;
	struct udp_slot_field slot_field;
	unsigned place; /* when last found */
	uint64_t surveyed_at_ns;
	uint32_t answered_survey;
};

/* An adapter on the network. */
struct udp_site {
	const struct fabric_config *fabric;
	const struct udp_network *network;
	struct fabric_address address;
	struct in6_addr host;
	int *spare_socket; /* from udp_port_prepare(), or -1; may be NULL */
};

/* Whether a process could join now. Both return 0, or -errno with a user_error. */
int udp_group_check(const struct udp_site *site, struct user_error *user_error);

/* Opens `sock`. To leave, close that and then group->file. */
int udp_group_join(struct udp_group *group, const struct udp_site *site, unsigned slot,
		   struct udp_socket *sock, struct user_error *user_error);

/* Has every member find its place again, unless that has just been done. */
void udp_group_survey(struct udp_group *group, const struct udp_socket *sock);

/*
 * When a member leaves, the last one takes its place, and its datagrams go to any member: perhaps
 * to one that is stopped. So all but the first should call this now and then.
 */
void udp_group_check_place(struct udp_group *group, const struct udp_socket *sock);

/* False if it is no probe. */
bool udp_group_take_probe(struct udp_group *group, const struct udp_socket *sock,
			  const struct udp_train *train);
