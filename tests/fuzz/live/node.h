/* An open uverbs device node. Commands go to it through write() or ioctl(), perhaps damaged. */
#pragma once

#include <rdma/rdma_user_ioctl_cmds.h>

#include "nic/core/model.h"
#include "support/raw_uverbs.h"

enum node_harm {
	HARM_NOTHING,
	HARM_FIELDS,   /* a command stays the one that it was meant to be */
	HARM_ANYTHING, /* sizes, headers and attributes too */
};

struct node {
	int fd;
	uint32_t driver_id;
	enum node_harm harm;
	bool was_harmed; /* the last command, whose reply may then mean nothing */
	uint8_t *request;
	uint8_t *reply;
};

#define BOTH(request, reply)                                                                       \
	((struct driver_data){ &(request), sizeof(request), &(reply), sizeof(reply) })
#define REQUEST(request) ((struct driver_data){ &(request), sizeof(request), NULL, 0 })
#define REPLY(reply) ((struct driver_data){ NULL, 0, &(reply), sizeof(reply) })
#define NO_DATA ((struct driver_data){ 0 })

#define COMMAND(name) IB_USER_VERBS_CMD_##name
#define EXTENDED(name) (IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name)

void node_open(struct node *node, const struct nic_config *config, uint32_t driver_id);

/* Returns whether it succeeded. One that fails must leave no new object behind. */
bool node_command(struct node *node, uint32_t number, struct driver_data core,
		  struct driver_data driver);

/*
 * Calls a method. An attribute that has a length and no data gets a buffer for its output.
 * Returns the data of the first attribute afterwards, which may be a new handle; or UINT32_MAX.
 */
uint32_t node_method(struct node *node, uint16_t object, uint16_t method,
		     const struct ib_uverbs_attr *attrs, unsigned count);

/* Maps what a reply has named, until the input ends. */
void *node_map(const struct node *node, uint64_t key, size_t size);
