#include "nic/ib/window.h"

#include <errno.h>
#include <stdlib.h>

#include "check/check.h"
#include "check/mrs.h"
#include "nic/core/resource.h"
#include "nic/ib/device.h"
#include "util/log.h"

#define KEY_NUMBER UINT32_C(0x07ffff00)
#define KEY_TAG UINT32_C(0x000000ff)

enum {
	NUMBER_COUNT = 1 << 19,
	WRITING_RIGHTS = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC,
	REMOTE_RIGHTS = WRITING_RIGHTS | IBV_ACCESS_REMOTE_READ,
};

struct ib_window {
	struct nic_mw base;
	struct nic_mr *mr; /* NULL while unbound */
	uint64_t address;  /* of its first byte, as peers name it */
	uint64_t offset;   /* of that byte in the MR */
	uint64_t length;
	uint32_t access;
	uint32_t qpn; /* of the QP that bound it */
};

static struct ib_device *device_of(const struct nic_pd *pd)
{
	return ib_device_of(pd->context);
}

static uint32_t id_of_key(const struct ib_device *device, uint32_t key)
{
	return (field_get(KEY_NUMBER, key) - device->first_window_number) % NUMBER_COUNT;
}

/* Ignores the key's low byte. */
static struct ib_window *find_window(const struct nic_pd *pd, uint32_t key)
{
	const struct ib_device *device = device_of(pd);
	struct ib_window *window = id_table_find(&device->windows, id_of_key(device, key));

	return window && !((window->base.rkey ^ key) & ~KEY_TAG) ? window : NULL;
}

static struct nic_mr *find_mr(const struct nic_pd *pd, uint32_t lkey)
{
	return (struct nic_mr *)mr_find(&device_of(pd)->mrs, pd, lkey);
}

int ib_alloc_mw(struct nic_pd *pd, enum ibv_mw_type type, struct nic_mw **created)
{
	struct ib_device *device = device_of(pd);
	uint32_t earlier = numbering_count_registration(device->base.numbering);
	struct ib_window *window = nic_allocate(&device->base, NIC_MWS, sizeof(*window));
	uint32_t id;

	if (!device->windows.size)
		device->first_window_number = earlier;
	if (!window)
		return -ENOMEM;
	if (id_table_add(&device->windows, window, NUMBER_COUNT, &id)) {
		nic_release(&device->base, NIC_MWS, window);
		return nic_refuse_in_process(NIC_MWS, NUMBER_COUNT);
	}
	window->base = (struct nic_mw){
		.pd = pd,
		.rkey = IB_WINDOW_KEY | field_prep(KEY_NUMBER, device->first_window_number + id) |
			(earlier & KEY_TAG),
		.type = type,
	};
	*created = &window->base;
	return 0;
}

/* `how` completes "the window was ...", for the checker. */
static void unbind(struct ib_window *window, const char *how)
{
	if (!window->mr)
		return;
	window->mr->window_count--;
	window->mr = NULL;
	if (check_is_on)
		check_window_unbound(device_of(window->base.pd)->base.config, window->base.rkey,
				     how);
}

void ib_dealloc_mw(struct nic_mw *mw)
{
	struct ib_window *window = container_of(mw, struct ib_window, base);
	struct ib_device *device = device_of(mw->pd);

	ib_port_catch_up(&device->port);
	unbind(window, "deallocated");
	id_table_remove(&device->windows, id_of_key(device, mw->rkey));
	nic_release(&device->base, NIC_MWS, window);
}

void ib_unbind_windows(struct ib_device *device, const struct nic_mr *mr)
{
	for (uint32_t id = 0; mr->window_count && id < device->windows.size; id++) {
		struct ib_window *window = id_table_find(&device->windows, id);

		if (window && window->mr == mr)
			unbind(window, "closed with its context");
	}
}

static const char *check_mr_for_bind(const struct nic_mr *mr, const struct ib_bind *bind)
{
	uint64_t offset = mr ? bind->address - mr->attr.iova : 0;

	if (!mr)
		return "its lkey names no region of this QP's PD";
	if (!(mr->attr.access & IBV_ACCESS_MW_BIND))
		return "the region lacks IBV_ACCESS_MW_BIND";
	if (mr->attr.access & IBV_ACCESS_ZERO_BASED)
		return "the region is zero-based";
	if ((bind->access & WRITING_RIGHTS) && !(mr->attr.access & IBV_ACCESS_LOCAL_WRITE))
		return "the window would let peers write, but the region lacks "
		       "IBV_ACCESS_LOCAL_WRITE";
	if (offset > mr->attr.length || bind->length > mr->attr.length - offset)
		return "the window's range is not all inside the region";
	return NULL;
}

const char *ib_check_bind(const struct nic_qp *qp, const struct ib_bind *bind)
{
	const struct ib_window *window = find_window(qp->pd, bind->window_key);

	if (!window || window->base.pd != qp->pd)
		return "its key names no window of this QP's PD";
	if (window->base.type == IBV_MW_TYPE_1 && (bind->access & IBV_ACCESS_ZERO_BASED))
		return "only a type 2 window can be zero-based";
	if (window->base.type == IBV_MW_TYPE_2 && window->mr)
		return "this type 2 window is still bound, and must be invalidated first";
	if (!bind->length)
		return window->base.type == IBV_MW_TYPE_1 ? NULL
							  : "a type 2 window cannot be empty";
	return check_mr_for_bind(find_mr(qp->pd, bind->lkey), bind);
}

void ib_bind(const struct nic_qp *qp, const struct ib_bind *bind)
{
	struct ib_window *window = find_window(qp->pd, bind->window_key);

	unbind(window, "bound again, under a new key");
	window->base.rkey = (window->base.rkey & ~KEY_TAG) | (bind->new_key & KEY_TAG);
	if (!bind->length)
		return;
	window->mr = find_mr(qp->pd, bind->lkey);
	window->mr->window_count++;
	window->address = bind->access & IBV_ACCESS_ZERO_BASED ? 0 : bind->address;
	window->offset = bind->address - window->mr->attr.iova;
	window->length = bind->length;
	window->access = bind->access & REMOTE_RIGHTS;
	window->qpn = qp->qpn;
	if (check_is_on)
		check_mr_added(&(struct check_mr){
			.domain = { device_of(qp->pd)->base.config, qp->pd },
			.key = window->base.rkey,
			.access = window->access,
			.iova = window->address,
			.length = window->length,
			.bound_qpn = window->base.type == IBV_MW_TYPE_2 ? qp->qpn : 0,
		});
}

const char *ib_check_invalidation(const struct nic_qp *qp, uint32_t key, bool is_remote)
{
	const struct ib_window *window = find_window(qp->pd, key);

	if (find_mr(qp->pd, key))
		return "its key is a region's, and only a type 2 window can be invalidated";
	if (!window || window->base.pd != qp->pd)
		return "its key names no window of this QP's PD";
	if (window->base.type != IBV_MW_TYPE_2)
		return "a type 1 window cannot be invalidated, only bound again";
	if (window->base.rkey != key)
		return "its key is not the one that the window was last bound under";
	if (is_remote && window->mr && window->qpn != qp->qpn)
		return "the window was bound through another QP";
	return NULL;
}

void ib_invalidate(const struct nic_qp *qp, uint32_t key, bool is_remote)
{
	unbind(find_window(qp->pd, key), is_remote ? "invalidated by a peer" : "invalidated");
}

static bool allows(const struct ib_window *window, const struct nic_qp *qp, struct mr_span span,
		   uint32_t access)
{
	uint64_t offset = span.address - window->address;

	return window->mr && window->base.rkey == span.key && window->base.pd == qp->pd &&
	       (window->base.type == IBV_MW_TYPE_1 || window->qpn == qp->qpn) &&
	       (window->access & access) == access && offset <= window->length &&
	       span.length <= window->length - offset;
}

void *ib_window_resolve(const struct nic_qp *qp, struct mr_span span, uint32_t access)
{
	const struct ib_window *window = find_window(qp->pd, span.key);
	uint64_t offset;
	void *bytes;

	if (!window || !allows(window, qp, span, access)) {
		if (check_is_on)
			mr_tell_checker(qp->pd, span, access, NULL);
		return NULL;
	}
	offset = window->offset + (span.address - window->address);
	bytes = pointer_from((uintptr_t)window->mr->pin.bytes + offset);
	if (check_is_on)
		mr_tell_checker(qp->pd,
				(struct mr_span){ window->mr->lkey, window->mr->attr.iova + offset,
						  span.length },
				access, bytes);
	return bytes;
}
