#include "kernel/uverbs/object.h"

#include <errno.h>
#include <stdlib.h>

#include "kernel/uverbs/locked_memory.h"
#include "util/log.h"
#include "util/verb_names.h"

enum {
	NAMED_USER_LIMIT = 4
};

struct id_table object_handles;

struct object *object_new(struct context *context, const struct object_type *type)
{
	struct object *object = calloc(1, type->size);

	if (!object || id_table_add(&object_handles, object, INT32_MAX, &object->handle)) {
		free(object);
		return NULL;
	}
	object->type = type;
	object->driver = context->driver;
	object->context = context;
	list_insert_after(&context->objects, &object->link);
	return object;
}

void object_use(struct object *object, struct object *used)
{
	size_t count = 0;

	while (object->used[count])
		count++;
	assert(count < OBJECT_USE_LIMIT);
	object->used[count] = used;
	used->users++;
}

void object_move_to_pd(struct object *object, struct object *pd)
{
	object->used[0]->users--;
	object->used[0] = pd;
	pd->users++;
	list_remove(&object->link);
	list_insert_after(&object->context->objects, &object->link);
}

void object_free(struct object *object)
{
	object->type->clean_up(object);
	locked_memory_release(object);
	dma_buf_unmap(&object->dma_buf);
	for (size_t i = 0; i < OBJECT_USE_LIMIT && object->used[i]; i++)
		object->used[i]->users--;
	id_table_remove(&object_handles, object->handle);
	list_remove(&object->link);
	free(object);
}

int object_finish_creation(struct object *object, int err)
{
	if (err) {
		object->pd = NULL; /* whichever member the driver may have set before it failed */
		object_free(object);
	}
	return err;
}

struct object *object_find(const struct context *context, const struct object_type *type,
			   uint32_t handle)
{
	struct object *object = object_of_handle(type, handle);

	if (object && object->context == context)
		return object;
	log_refusal(EINVAL, "this context of %s has no %s with handle %u", context->config->name,
		    type->name, handle);
	return NULL;
}

int object_new_in_pd(struct context *context, const struct object_type *type, uint32_t pd_handle,
		     struct object **object, struct nic_pd **driver_pd)
{
	struct object *pd = object_find(context, &pd_type, pd_handle);

	if (!pd)
		return -EINVAL;
	*object = object_new(context, type);
	if (!*object)
		return -ENOMEM;
	object_use(*object, pd);
	*driver_pd = pd->pd;
	return 0;
}

static void describe(const struct object *object, struct user_error *text)
{
	if (object->type == &qp_type)
		user_error_append(text, "%s QP %u (%#x)", qp_type_name(object->qp->type),
				  object->qp->qpn, object->qp->qpn);
	else if (object->type == &mr_type)
		user_error_append(text, "the MR with lkey %#x", object->mr->lkey);
	else
		user_error_append(text, "%s %u", object->type->name, object->handle);
}

static int refuse_in_use(const struct object *used)
{
	struct user_error users = { "" };
	unsigned count = 0;

	list_for_each(node, &used->context->objects) {
		const struct object *object = container_of(node, struct object, link);
		bool is_user = false;

		for (size_t i = 0; i < OBJECT_USE_LIMIT; i++)
			is_user |= object->used[i] == used;
		if (!is_user || count++ >= NAMED_USER_LIMIT)
			continue;
		user_error_append(&users, "%s", count > 1 ? ", " : "");
		describe(object, &users);
	}
	if (count > NAMED_USER_LIMIT)
		user_error_append(&users, " and %u more", count - NAMED_USER_LIMIT);
	return refuse(EBUSY, "%s %u is still in use by %s; destroy %s first", used->type->name,
		      used->handle, users.text, count > 1 ? "those" : "that");
}

int object_find_unused(const struct context *context, const struct object_type *type,
		       uint32_t handle, struct object **object)
{
	*object = object_find(context, type, handle);
	if (!*object)
		return -ENOENT;
	return (*object)->users ? refuse_in_use(*object) : 0;
}

int object_destroy(const struct context *context, const struct object_type *type, uint32_t handle)
{
	struct object *object;
	int err = object_find_unused(context, type, handle, &object);

	if (!err)
		object_free(object);
	return err;
}

void objects_forget_orphans(void)
{
	for (uint32_t handle = 0; handle < object_handles.size; handle++) {
		const struct object *object = id_table_find(&object_handles, handle);

		if (object && object->context->is_orphan)
			id_table_remove(&object_handles, handle);
	}
}
