/*
 * The verbs objects that handles refer to. An object cannot be destroyed while another uses it, and
 * is destroyed with its context at the latest. Handles are unique in the process, so that a
 * doorbell call needs no context. Everything here needs the engine's lock.
 */
#pragma once

#include "kernel/memory/dma_buf.h"
#include "kernel/uverbs/context.h"
#include "util/id_table.h"

enum {
	OBJECT_USE_LIMIT = 4 + NIC_COUNTED_OPS /* a QP's PD, CQs, SRQ and completion counters */
};

struct object;

struct object_type {
	const char *name;
	size_t size; /* of the structure that starts with a struct object */
	/*
	 * Called by object_free() to release the object's resources. It may be only partly created.
	 */
	void (*clean_up)(struct object *object);
};

struct object {
	const struct object_type *type;
	const struct nic_driver *driver;
	union { /* the driver's object, or NULL if it has none */
		struct nic_pd *pd;
		struct nic_mr *mr;
		struct nic_mw *mw;
		struct nic_dm *dm;
		struct nic_ah *ah;
		struct nic_cq *cq;
		struct nic_comp_cntr *comp_cntr;
		struct nic_srq *srq;
		struct nic_qp *qp;
	};
	struct context *context;
	uint32_t handle;
	unsigned users;
	struct object *used[OBJECT_USE_LIMIT];
	struct list link;
	struct held_buffer *buffers; /* see buffer.h */
	uint64_t locked_bytes;       /* see locked_memory.h */
	struct dma_buf_mapping
		dma_buf; /* of an object that lies in one; unmapped after clean_up() */
};

extern const struct object_type pd_type, mr_type, mw_type, ah_type, cq_type, srq_type, qp_type;
extern const struct object_type dm_type, comp_cntr_type;
extern struct id_table object_handles;

/* Zeroed past the struct object. NULL without memory. */
struct object *object_new(struct context *context, const struct object_type *type);

/* The same for an object that uses the PD with that handle. Returns 0, -EINVAL or -ENOMEM. */
int object_new_in_pd(struct context *context, const struct object_type *type, uint32_t pd_handle,
		     struct object **object, struct nic_pd **driver_pd);

/* Prevents `used`, an older object, from being destroyed while `object` exists. */
void object_use(struct object *object, struct object *used);

/* The same where `used` may be the newer, for an object that no other uses. */
void object_use_later(struct object *object, struct object *used);

/* For an object that uses only a PD, and that no other uses. */
void object_move_to_pd(struct object *object, struct object *pd);

void object_free(struct object *object);

/* Returns `err`, the driver's result for a new object, and frees the object if that is an error. */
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
