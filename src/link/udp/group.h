/*
 * The processes of one adapter, each with a socket on the same address and port (SO_REUSEPORT). A
 * member's "place" is its socket's index in the kernel's reuseport group.
 *
 * The members share the file ports/ADDRESS.udp. Each locks the byte at its place, so the locks show
 * that the port belongs to this fabric. The file's contents map slots to places, and a BPF program
 * built from that map steers datagrams. The kernel silently renumbers sockets as others close. So a
 * member can start a survey: it sends a probe to each place, and whoever receives one records that
 * place. Steering only saves work: a datagram that reaches the wrong process is handed over.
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

/* Checks that a process could join now. This and the next return 0, or -errno with a user_error. */
int udp_group_check(const struct udp_site *site, struct user_error *user_error);

/* Opens `sock`. To leave, close that and then group->file. */
int udp_group_join(struct udp_group *group, const struct udp_site *site, unsigned slot,
		   struct udp_socket *sock, struct user_error *user_error);

/* Has every member find its place again, unless that has just been done. */
void udp_group_survey(struct udp_group *group, const struct udp_socket *sock);

/*
 * When a member leaves, the kernel moves the last socket into its place. That socket's datagrams
 * then go to any member, perhaps a stopped one. So every member that is not in place 0 should call
 * this periodically.
 */
void udp_group_check_place(struct udp_group *group, const struct udp_socket *sock);

/* Handles a survey's probe. False if the aggregate is not a probe. */
bool udp_group_take_probe(struct udp_group *group, const struct udp_socket *sock,
			  const struct udp_aggregate *aggregate);
