/*
 * Usage: mesh MODEL NUMBER COUNT
 *
 * One of COUNT processes, each of which has a QP to every other. It prints "connected", and waits
 * for its standard input to end. Then it sends each peer a message, and prints a line for each send
 * that fails and each message whose bytes do not arrive.
 */
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "pair/endpoint.h"
#include "pair/must.h"
#include "pair/pattern.h"
#include "support/pair_meet.h"
#include "util/bits.h"

enum {
	PEER_LIMIT = 8,
	DEPTH = 4,
	LENGTH = 5000,
	SEND_ID = 1,
};

struct peer {
	unsigned number;
	struct pair pair;
	struct endpoint endpoint;
};

static unsigned own_number;

static void connect_to(struct peer *peer, const struct qp_kind *kind)
{
	char directory[NAME_MAX];
	struct ibv_sge room;

	snprintf(directory, sizeof(directory), "%u-%u", MIN_OF(own_number, peer->number),
		 MAX_OF(own_number, peer->number));
	mkdir(directory, 0700);
	pair_meet(&peer->pair, directory, own_number < peer->number);
	endpoint_open(&peer->endpoint, kind, DEPTH, 2 * (size_t)LENGTH);
	endpoint_connect(&peer->endpoint, &peer->pair);
	room = endpoint_sge(&peer->endpoint, LENGTH, LENGTH);
	endpoint_post_receive(&peer->endpoint, 0, &room, 1);
	pair_sync(&peer->pair);
}

static void send_to(struct peer *peer)
{
	struct ibv_sge sge = endpoint_sge(&peer->endpoint, 0, LENGTH);
	struct ibv_wc wc = { 0 };

	pattern_fill(peer->endpoint.memory, LENGTH, own_number);
	endpoint_post(&peer->endpoint, &(struct ibv_send_wr){ .wr_id = SEND_ID,
							      .opcode = IBV_WR_SEND,
							      .sg_list = &sge,
							      .num_sge = 1 });
	while (wc.wr_id != SEND_ID)
		if (ibv_poll_cq(peer->endpoint.cq, 1, &wc) < 0)
			errx(EXIT_FAILURE, "ibv_poll_cq failed");
	if (wc.status != IBV_WC_SUCCESS)
		printf("host%u cannot send to host%u\n", own_number, peer->number);
}

static void check_arrival(struct peer *peer)
{
	pair_sync(&peer->pair);
	if (pattern_match(peer->endpoint.memory + LENGTH, LENGTH, peer->number) != LENGTH)
		printf("host%u has nothing from host%u\n", own_number, peer->number);
}

int main(int argc, char **argv)
{
	static struct peer peers[PEER_LIMIT];
	struct peer *end = peers;

	if (argc != 4 || strtoul(argv[3], NULL, 10) > PEER_LIMIT)
		errx(EXIT_FAILURE, "usage: mesh MODEL NUMBER COUNT");
	own_number = strtoul(argv[2], NULL, 10);
	setlinebuf(stdout);
	for (unsigned number = 0; number < strtoul(argv[3], NULL, 10); number++) {
		if (number == own_number)
			continue;
		end->number = number;
		connect_to(end++, qp_kind_find(argv[1]));
	}
	puts("connected");
	while (getchar() != EOF)
		continue;
	for (struct peer *peer = peers; peer < end; peer++)
		send_to(peer);
	for (struct peer *peer = peers; peer < end; peer++)
		check_arrival(peer);
	return EXIT_SUCCESS;
}
