/*
 * Commands written directly to the first device's node, including those that no provider would
 * send.
 */
#pragma once

#include <rdma/ib_user_verbs.h>
#include <stddef.h>
#include <stdint.h>

/* A driver's own part of a command. Sizes are multiples of 8. */
struct driver_data {
	const void *request;
	size_t request_size;
	void *reply;
	size_t reply_size;
};

/* The descriptor is closed when the test ends. */
int raw_open(void);

/*
 * Each returns 0 or an errno. The core's request starts with the address of the reply, which is
 * filled in here.
 */
int raw_execute(int fd, uint32_t command, struct driver_data core, struct driver_data driver);
int raw_get_context(int fd, struct driver_data data);
int raw_create_cq(int fd, uint32_t depth, struct driver_data data);
