/* Calls of uverbs methods, made with ioctl() as libibverbs makes them. */
#pragma once

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/rdma_user_ioctl_cmds.h>

#include "support/fixture.h"

/* An attribute: a number, a handle, or the bytes of an output or of a long input. */
#define VALUE(id, value)                                                                           \
	((struct ib_uverbs_attr){ .attr_id = (id),                                                 \
				  .len = sizeof(uint64_t),                                         \
				  .flags = UVERBS_ATTR_F_MANDATORY,                                \
				  .data = (uint64_t)(value) })
#define HANDLE(id, handle)                                                                         \
	((struct ib_uverbs_attr){                                                                  \
		.attr_id = (id), .flags = UVERBS_ATTR_F_MANDATORY, .data = (handle) })
#define BYTES(id, object)                                                                          \
	((struct ib_uverbs_attr){ .attr_id = (id),                                                 \
				  .len = sizeof(object),                                           \
				  .flags = UVERBS_ATTR_F_MANDATORY,                                \
				  .data = (uintptr_t) & (object) })

/* Returns 0 or an errno. A new handle or descriptor comes back in its attribute's `data`. */
int method_call(int fd, uint16_t object, uint16_t method, struct ib_uverbs_attr *attrs,
		size_t count);
#define CALL(fd, object, method, attrs)                                                            \
	method_call(fd, UVERBS_OBJECT_##object, method, attrs, ARRAY_SIZE(attrs))
