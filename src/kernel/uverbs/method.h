/*
 * One call of a uverbs method, which arrives through ioctl() as a list of attributes. The
 * functions here read and fill in those attributes without the engine's lock, and those that return
 * an int give 0 or -errno.
 */
#pragma once

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "kernel/uverbs/command.h"

enum {
	METHOD_ATTR_LIMIT = 64,
	METHOD_FIRST_DRIVER_ID = 1 << UVERBS_ID_NS_SHIFT, /* of methods and of attributes */
};

struct method_call {
	int fd;
	uint64_t attrs_address;
	struct ib_uverbs_attr attrs[METHOD_ATTR_LIMIT];
	bool is_known[METHOD_ATTR_LIMIT]; /* the method has looked this attribute up */
	size_t attr_count;
	uint32_t driver_id;
	uint16_t method;
};

typedef int method_handler(struct method_call *call);

/* NULL if the call lacks it. */
const struct ib_uverbs_attr *method_attr(struct method_call *call, uint16_t id);

/* A required number, handle or descriptor. */
int method_value(struct method_call *call, uint16_t id, uint64_t *value);

/* Where an attribute's bytes lie in the program's memory. Empty if the call lacks it. */
struct user_buffer method_input(struct method_call *call, uint16_t id);
struct user_buffer method_output(struct method_call *call, uint16_t id);

/* Once every attribute has been looked up: refuses a mandatory one that was not. */
int method_check_all_known(const struct method_call *call);

int method_mark_filled(struct method_call *call, uint16_t id);

/* Writes a required output of up to 8 bytes. */
int method_put(struct method_call *call, const struct nic_method_attr *output);

/* Writes an output if the call has it: truncated, or padded with zeros, to the program's size. */
int method_put_optional(struct method_call *call, uint16_t id, const void *bytes, size_t size);

/* Gives the program the handle or the descriptor of a new object. */
int method_put_new(struct method_call *call, uint16_t id, uint64_t handle);

/* Checks that an output has room, or is absent, before anything is done that would need undoing. */
int method_check_output(struct method_call *call, uint16_t id, size_t size);

/*
 * Runs the method as a command, with the lock, its faults and the call's driver data. `request` and
 * `reply` are the caller's own, of the sizes that `spec` gives. Call it once every attribute has
 * been looked up.
 */
int method_execute(struct method_call *call, const struct command_spec *spec, const void *request,
		   void *reply);
