/*
 * What a handle names. An object cannot be destroyed while another uses it, and goes with its
 * context at the latest. Handles are unique in the process, so that a doorbell call needs no
 * context. Everything here needs the engine's lock.
 */
#pragma once

#include "kernel/uverbs/context.h"
#include "util/id_table.h"

enum {
	OBJECT_USE_LIMIT = 4
};

struct object;

struct object_type {
	const char *name;
	size_t size; /* of the structure that starts with a struct object */
	/* Undoes what was done between object_new() and object_free(). Both may be partial. */
	void (*clean_up)(struct object *object);
};

struct object {
	const struct object_type *type;
	const struct nic_driver *driver;
	union { /* the driver's half, or NULL if it has none */
		struct nic_pd *pd;
		struct nic_mr *mr;
		struct nic_ah *ah;
		struct nic_cq *cq;
		struct nic_srq *srq;
		struct nic_qp *qp;
	};
	struct context *context;
	uint32_t handle;
	unsigned users;
	struct object *used[OBJECT_USE_LIMIT];
	struct list link;
};

extern const struct object_type pd_type, mr_type, ah_type, cq_type, srq_type, qp_type;
extern struct id_table object_handles;

/* Zeroed past the struct object. NULL without memory. */
struct object *object_new(struct context *context, const struct object_type *type);

/* Keeps an older object alive for as long as this one is. */
void object_use(struct object *object, struct object *used);

void object_free(struct object *object);

/* Passes on the driver's verdict on a new object, and frees one that it has refused. */
int object_finish_creation(struct object *object, int err);

/* NULL, with a log line, unless the handle is of that type and context. */
struct object *object_find(const struct context *context, const struct object_type *type,
			   uint32_t handle);

/* Each returns 0, -ENOENT or -EBUSY. */
int object_find_unused(const struct context *context, const struct object_type *type,
		       uint32_t handle, struct object **object);
int object_destroy(const struct context *context, const struct object_type *type, uint32_t handle);

/* In a forked child. */
void objects_forget_orphans(void);

static inline struct object *object_of_handle(const struct object_type *type, uint32_t handle)
{
	struct object *object = id_table_find(&object_handles, handle);

	return object && object->type == type ? object : NULL;
}
