/*
 * Usage: held_event ADDRESS buggy|threaded|fixed
 * Destroys an rdma_cm id. Unless fixed, it still holds the id's event, and so blocks for ever.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include "pair/must.h"

static void *do_nothing(void *unused)
{
	pause();
	return unused;
}

int main(int argc, char **argv)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	struct rdma_event_channel *channel;
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;
	pthread_t thread;

	if (argc != 3 || inet_pton(AF_INET, argv[1], &address.sin_addr) != 1)
		errx(EXIT_FAILURE, "usage: held_event ADDRESS buggy|threaded|fixed");
	if (strcmp(argv[2], "threaded") == 0)
		must_succeed(pthread_create(&thread, NULL, do_nothing, NULL), "pthread_create");
	channel = must_exist(rdma_create_event_channel(), "rdma_create_event_channel");
	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) ||
	    rdma_resolve_addr(id, NULL, (struct sockaddr *)&address, 1000) ||
	    rdma_get_cm_event(channel, &event))
		err(EXIT_FAILURE, "resolving the address");
	if (strcmp(argv[2], "fixed") == 0)
		rdma_ack_cm_event(event);
	rdma_destroy_id(id);
	rdma_destroy_event_channel(channel);
	return EXIT_SUCCESS;
}
