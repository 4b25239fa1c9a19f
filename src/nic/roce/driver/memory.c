/* Memory regions: pinned, zero-based or on demand. */
#include <errno.h>
#include <inttypes.h>

#include "nic/roce/driver/driver.h"
#include "util/log.h"

/* Checks an MR's attributes, and turns them into those that the device keeps. */
static int place(struct nic_mr_attr *attr)
{
	if (attr->access & IB_ACCESS_FLUSH_PERSISTENT)
		return refuse(EINVAL,
			      "reg_mr: IBV_ACCESS_FLUSH_PERSISTENT needs persistent memory");
	if (attr->access & IBV_ACCESS_ZERO_BASED)
		attr->iova = 0;
	if (!(attr->access & IBV_ACCESS_ON_DEMAND))
		return 0;
	/* This asks for an implicit MR, of the whole address space. */
	if (!attr->start && !attr->iova && attr->length == UINT64_MAX)
		attr->length = PIN_ADDRESS_LIMIT;
	if (!attr->length || attr->start > PIN_ADDRESS_LIMIT ||
	    attr->length > PIN_ADDRESS_LIMIT - attr->start)
		return refuse(EINVAL,
			      "reg_mr: the %" PRIu64 " bytes at %#" PRIx64
			      " are none, or beyond the address space",
			      attr->length, attr->start);
	return 0;
}

int roce_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		struct udata *udata, struct nic_mr **mr)
{
	struct nic_mr_attr placed = *attr;
	int err = place(&placed);

	(void)udata;
	if (err || pin_error)
		return err ? err : pin_error;
	return mr_table_add(&ib_device_of(pd->context)->mrs, pd, &placed, mr);
}

int roce_rereg_mr(struct nic_mr *mr, struct nic_pd *pd, const struct nic_mr_attr *attr,
		  bool has_new_pages)
{
	struct nic_mr_attr placed = *attr;
	int err = place(&placed);

	if (err)
		return err;
	ib_port_release_mr(&ib_device_of(pd->context)->port, mr);
	err = has_new_pages ? mr_repin(mr, &placed) : 0;
	if (err)
		return err;
	mr->pd = pd;
	mr->attr = placed;
	return 0;
}

int roce_advise_mr(struct nic_pd *pd, const struct ibv_sge *range, bool is_written)
{
	const struct mr_table *mrs = &ib_device_of(pd->context)->mrs;
	const struct nic_mr *mr = mr_find(mrs, pd, range->lkey);
	const void *bytes;

	if (!mr || !(mr->attr.access & IBV_ACCESS_ON_DEMAND))
		return refuse(EINVAL, "advise_mr: lkey %#x names no on-demand region of this PD",
			      range->lkey);
	if (is_written && !(mr->attr.access & IBV_ACCESS_LOCAL_WRITE))
		return refuse(EINVAL,
			      "advise_mr: a prefetch for writing needs IBV_ACCESS_LOCAL_WRITE");
	bytes = mr_locate(mrs, pd, (struct mr_span){ range->lkey, range->addr, range->length }, 0);
	if (!bytes || (range->length && !mr_fault_in(pd, bytes, range->length, is_written)))
		return refuse(EFAULT,
			      "advise_mr: the %u bytes at %#" PRIx64
			      " are outside the region, or not mapped",
			      range->length, range->addr);
	return 0;
}
