/* Memory regions and windows. */
#include <inttypes.h>
#include <unistd.h>

#include "engine/engine.h"
#include "kernel/audit.h"
#include "kernel/features.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/commands.h"
#include "kernel/uverbs/locked_memory.h"
#include "util/verb_names.h"

enum {
	ACCESS_FLUSH = 0x300, /* newer than most distributions' headers */
	ACCESS_KNOWN = 0xff | ACCESS_FLUSH | IBV_ACCESS_OPTIONAL_RANGE,
	ACCESS_NOT_ALL_HAVE = IBV_ACCESS_ON_DEMAND | ACCESS_FLUSH,
	ACCESS_REMOTE_CHANGE = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	ACCESS_OF_DMA_BUFS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
			     ACCESS_REMOTE_CHANGE | IBV_ACCESS_RELAXED_ORDERING,
};

static void clean_up_mr(struct object *object)
{
	if (!object->mr)
		return;
	audit_dereg(object);
	object->driver->dereg_mr(object->mr);
}

static void clean_up_mw(struct object *object)
{
	if (object->mw)
		object->driver->dealloc_mw(object->mw);
}

const struct object_type mr_type = { "MR", sizeof(struct object), clean_up_mr };
const struct object_type mw_type = { "MW", sizeof(struct object), clean_up_mw };

int command_check_mr(const struct context *context, const struct nic_mr_attr *attr)
{
	uint32_t access = attr->access;

	if ((attr->start ^ attr->iova) & (uint64_t)(sysconf(_SC_PAGESIZE) - 1))
		return refuse(EINVAL,
			      "reg_mr: address %#" PRIx64 " and iova %#" PRIx64
			      " must have the same offset in a page",
			      attr->start, attr->iova);
	if ((access & ACCESS_REMOTE_CHANGE) && !(access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(EINVAL, "reg_mr: access %s lets peers write, so it needs LOCAL_WRITE",
			      access_names(access).text);
	if (access & ~ACCESS_KNOWN)
		return refuse(EINVAL, "reg_mr: access %#x is unknown", access & ~ACCESS_KNOWN);
	if (access & ACCESS_NOT_ALL_HAVE & ~context->driver->optional_access) {
		if (access & IBV_ACCESS_ON_DEMAND)
			features_require(context->config, NIC_FEATURE_ON_DEMAND);
		return refuse(EOPNOTSUPP, "reg_mr: the adapter has no on-demand paging or flush");
	}
	return 0;
}

static int pin_range(uint64_t start, uint64_t length, uint32_t access)
{
	int err = access & IBV_ACCESS_ON_DEMAND
			  ? 0
			  : user_pin(start, length, nic_access_writes(access));

	if (err)
		log_refusal(-err,
			    "reg_mr: the %" PRIu64 " bytes at %#" PRIx64
			    " are none, unmapped, or not %s",
			    length, start, nic_access_writes(access) ? "writable" : "readable");
	return err;
}

void command_pin_mr(struct command *command)
{
	const struct ib_uverbs_reg_mr *request = command->request;

	command->pin_error = pin_range(request->start, request->length, request->access_flags);
}

static struct nic_mr_attr attr_of(const struct ib_uverbs_reg_mr *request)
{
	return (struct nic_mr_attr){ request->start, request->length, request->hca_va,
				     request->access_flags };
}

static int finish_registration(struct command *command, struct object *mr,
			       const struct nic_mr_attr *attr, int pin_error)
{
	struct ib_uverbs_reg_mr_resp *reply = command->reply;
	int err = object_finish_creation(mr, DRIVER_CALL(mr->driver, reg_mr, mr->used[0]->pd, attr,
							 pin_error, &command->udata, &mr->mr));

	if (err)
		return err;
	audit_mr(mr);
	reply->mr_handle = mr->handle;
	reply->lkey = mr->mr->lkey;
	reply->rkey = mr->mr->rkey;
	return 0;
}

static int lock_pages(struct object *mr, const struct nic_mr_attr *attr)
{
	return attr->access & IBV_ACCESS_ON_DEMAND
		       ? 0
		       : locked_memory_add(mr, attr->start, attr->length);
}

int command_reg_mr(struct command *command)
{
	const struct ib_uverbs_reg_mr *request = command->request;
	const struct nic_mr_attr attr = attr_of(request);
	struct object *mr;
	struct nic_pd *pd;
	int err = command_check_mr(command->context, &attr);

	if (!err)
		err = object_new_in_pd(command->context, &mr_type, request->pd_handle, &mr, &pd);
	if (err)
		return err;
	return finish_registration(command, mr, &attr,
				   command->pin_error ? command->pin_error : lock_pages(mr, &attr));
}

int command_reg_dmabuf_mr(struct command *command)
{
	const struct dmabuf_mr_request *request = command->request;
	struct nic_mr_attr attr = request->attr;
	struct object *mr;
	struct nic_pd *pd;
	int err;

	if (!command->context->driver->has_dma_bufs)
		return refuse(EOPNOTSUPP, "%s cannot register a dma-buf",
			      command->context->config->name);
	if (attr.access & ~ACCESS_OF_DMA_BUFS)
		return refuse(EINVAL, "reg_dmabuf_mr: a dma-buf cannot have the access %s",
			      access_names(attr.access & ~ACCESS_OF_DMA_BUFS).text);
	err = command_check_mr(command->context, &attr);
	if (!err)
		err = object_new_in_pd(command->context, &mr_type, request->pd_handle, &mr, &pd);
	if (err)
		return err;
	err = dma_buf_map(request->fd, attr.start, attr.length, nic_access_writes(attr.access),
			  &mr->dma_buf);
	attr.start = (uintptr_t)mr->dma_buf.bytes;
	return finish_registration(command, mr, &attr, err);
}

static int check_has_no_windows(const struct object *mr)
{
	if (mr && mr->mr->window_count)
		return refuse(EINVAL,
			      "the MR still has %u memory windows bound to it; unbind or "
			      "deallocate them first",
			      mr->mr->window_count);
	return 0;
}

/* The MR keeps its pages, unless it gets a new range or must now be able to write to them. */
static bool needs_new_pages(const struct nic_mr *mr, const struct nic_mr_attr *attr, uint32_t flags)
{
	return (flags & IBV_REREG_MR_CHANGE_TRANSLATION) ||
	       ((attr->access ^ mr->attr.access) & IBV_ACCESS_ON_DEMAND) ||
	       (nic_access_writes(attr->access) && !nic_access_writes(mr->attr.access));
}

static int relock_pages(struct object *mr, const struct nic_mr_attr *attr)
{
	int err;

	locked_memory_release(mr);
	err = lock_pages(mr, attr);
	if (err)
		(void)lock_pages(mr, &mr->mr->attr);
	return err;
}

static int change_mr(struct object *mr, struct object *pd, const struct ib_uverbs_rereg_mr *request)
{
	struct nic_mr_attr attr = mr->mr->attr;
	bool has_new_pages;
	int err;

	/* A zero-based MR's iova is 0, whatever its address. */
	if (attr.access & IBV_ACCESS_ZERO_BASED)
		attr.iova = attr.start;
	if (request->flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		attr = (struct nic_mr_attr){ request->start, request->length, request->hca_va,
					     attr.access };
	if (request->flags & IBV_REREG_MR_CHANGE_ACCESS)
		attr.access = request->access_flags;
	has_new_pages = needs_new_pages(mr->mr, &attr, request->flags);
	err = command_check_mr(mr->context, &attr);
	if (!err && has_new_pages)
		err = pin_range(attr.start, attr.length, attr.access);
	if (!err && has_new_pages)
		err = relock_pages(mr, &attr);
	if (err)
		return err;
	audit_dereg(mr);
	err = mr->driver->rereg_mr(mr->mr, pd->pd, &attr, has_new_pages);
	audit_mr(mr);
	if (!err)
		object_move_to_pd(mr, pd);
	return err;
}

int command_rereg_mr(struct command *command)
{
	const struct ib_uverbs_rereg_mr *request = command->request;
	struct ib_uverbs_rereg_mr_resp *reply = command->reply;
	struct object *mr = object_find(command->context, &mr_type, request->mr_handle);
	struct object *pd = mr ? mr->used[0] : NULL;

	if (!command->context->driver->rereg_mr)
		return refuse(EOPNOTSUPP, "%s cannot re-register memory",
			      command->context->config->name);
	if (!request->flags || (request->flags & ~IBV_REREG_MR_FLAGS_SUPPORTED))
		return refuse(EINVAL, "rereg_mr: flags %#x name no change, or an unknown one",
			      request->flags);
	if (request->flags & IBV_REREG_MR_CHANGE_PD)
		pd = object_find(command->context, &pd_type, request->pd_handle);
	if (!mr || !pd || check_has_no_windows(mr))
		return -EINVAL;
	if (mr->dma_buf.bytes)
		return refuse(EOPNOTSUPP, "an MR of a dma-buf cannot be registered again");
	reply->lkey = mr->mr->lkey;
	reply->rkey = mr->mr->rkey;
	return change_mr(mr, pd, request);
}

int command_dereg_mr(struct command *command)
{
	const struct ib_uverbs_dereg_mr *request = command->request;
	const struct object *mr = object_of_handle(&mr_type, request->mr_handle);

	/* A peer's send with invalidate may have arrived. */
	if (mr && mr->mr->window_count)
		engine_catch_up();
	if (check_has_no_windows(mr))
		return -EINVAL;
	return object_destroy(command->context, &mr_type, request->mr_handle);
}

int command_alloc_mw(struct command *command)
{
	const struct ib_uverbs_alloc_mw *request = command->request;
	struct ib_uverbs_alloc_mw_resp *reply = command->reply;
	struct object *mw;
	struct nic_pd *pd;
	int err;

	if (!command->context->driver->alloc_mw)
		return refuse(EOPNOTSUPP, "this adapter has no alloc_mw");
	if (request->mw_type != IBV_MW_TYPE_1 && request->mw_type != IBV_MW_TYPE_2)
		return refuse(EINVAL, "alloc_mw: the type is %u, but must be 1 or 2",
			      request->mw_type);
	err = object_new_in_pd(command->context, &mw_type, request->pd_handle, &mw, &pd);
	if (!err)
		err = object_finish_creation(
			mw, DRIVER_CALL(mw->driver, alloc_mw, pd, request->mw_type, &mw->mw));
	if (err)
		return err;
	reply->mw_handle = mw->handle;
	reply->rkey = mw->mw->rkey;
	return 0;
}

int command_dealloc_mw(struct command *command)
{
	const struct ib_uverbs_dealloc_mw *request = command->request;

	return object_destroy(command->context, &mw_type, request->mw_handle);
}
