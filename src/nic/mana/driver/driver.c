/* The device, its contexts, PDs and memory regions, and the driver's table of operations. */
#include "nic/mana/driver/driver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "nic/core/resource.h"
#include "nic/rocev2/gids.h"
#include "util/abandon.h"
#include "util/log.h"

enum {
	KEY_TAG_BITS = 8,
	MR_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
		    IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND | IBV_ACCESS_ZERO_BASED,
};

static int open_device(const struct nic_config *config, struct nic **nic)
{
	struct mana_device *device = calloc(1, sizeof(*device));

	(void)config;
	if (!device)
		return -ENOMEM;
	ib_port_init(&device->port, &mana_port_ops, &device->base, MANA_SLOTS);
	mr_table_init(&device->mrs, MANA_MAX_MR, KEY_TAG_BITS);
	list_init(&device->qp_list);
	*nic = &device->base;
	return 0;
}

static void close_device(struct nic *nic)
{
	struct mana_device *device = mana_device_of(nic);

	ib_port_close(&device->port);
	id_table_free(&device->cqs);
	mr_table_free(&device->mrs);
	free(device);
}

static void forget_qps(struct nic *nic)
{
	struct mana_device *device = mana_device_of(nic);

	list_for_each(node, &device->qp_list) {
		const struct mana_qp *qp = container_of(node, struct mana_qp, in_device);

		device->qps[field_get(MANA_QPN_INDEX, qp->base.qpn)] = NULL;
	}
	abandon(&device->qp_list, sizeof(device->qp_list));
	list_init(&device->qp_list);
	device->qp_count = 0;
	ib_port_init(&device->port, &mana_port_ops, nic, MANA_SLOTS);
}

static void on_gids_changed(struct nic *nic)
{
	list_for_each(node, &mana_device_of(nic)->qp_list) {
		struct mana_qp *qp = container_of(node, struct mana_qp, in_device);

		qp->rc.attr.gid_type = roce_gid_type_of(nic->config, qp->gid_index, qp->gid.raw);
	}
}

static int alloc_context(struct nic_context *base, struct udata *udata)
{
	struct mana_context *context = calloc(1, sizeof(*context));
	/* The context's only mapping, so its key is MANA_DOORBELL_KEY. */
	int err = context ? mapping_create(&base->mappings, MANA_PAGE_SIZE, &context->doorbells)
			  : -ENOMEM;

	(void)udata;
	if (err) {
		free(context);
		return err;
	}
	list_init(&context->cqs);
	base->driver_data = context;
	return 0;
}

static void free_context(struct nic_context *base)
{
	struct mana_context *context = base->driver_data;

	mapping_destroy(&base->mappings, &context->doorbells);
	free(context);
}

static int alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **pd)
{
	struct mana_device *device = mana_device_of(context->nic);

	(void)udata;
	*pd = nic_allocate(&device->base, NIC_PDS, sizeof(**pd));
	if (!*pd)
		return -ENOMEM;
	(*pd)->context = context;
	return 0;
}

static void free_pd(struct nic_pd *pd)
{
	nic_release(pd->context->nic, NIC_PDS, pd);
}

static int reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		  struct udata *udata, struct nic_mr **mr)
{
	struct nic_mr_attr placed = *attr;

	(void)udata;
	if (attr->access & ~(MR_ACCESS | IBV_ACCESS_OPTIONAL_RANGE))
		return refuse(EINVAL, "MR access %#x goes beyond MANA's %#x", attr->access,
			      MR_ACCESS);
	if (pin_error)
		return pin_error;
	if (attr->access & IBV_ACCESS_ZERO_BASED)
		placed.iova = 0;
	return mr_table_add(&mana_device_of(pd->context->nic)->mrs, pd, &placed, mr);
}

static void dereg_mr(struct nic_mr *mr)
{
	struct mana_device *device = mana_device_of(mr->pd->context->nic);

	ib_port_release_mr(&device->port, mr);
	mr_table_remove(&device->mrs, mr);
}

int mana_check_buffer(const struct nic_context *context, uint64_t address, uint64_t size)
{
	if (address % MANA_PAGE_SIZE)
		return refuse(EINVAL, "the queue at %#" PRIx64 " must start on a page", address);
	return context->pin(context, address, size, true);
}

static struct ib_port *port_of(struct nic *nic)
{
	return &mana_device_of(nic)->port;
}

static void on_sq_doorbell(struct nic_qp *qp)
{
	mana_qp_serve(mana_qp_of(qp));
}

static void on_cq_armed(struct nic_cq *cq)
{
	mana_cq_arm(mana_cq_of(cq));
}

const struct nic_driver mana_driver = {
	.comp_vectors = MANA_COMP_VECTORS,
	/* Its QPs share one receive doorbell, so read it before it is overwritten. */
	.needs_receive_doorbell = true,
	.has_dma_bufs = true,
	.checks_all_driver_data = true,
	.open = open_device,
	.close = close_device,
	.forget_qps = forget_qps,
	.query_device = mana_query_device,
	.query_port = mana_query_port,
	.query_port_speed = mana_query_port_speed,
	.gids_changed = on_gids_changed,
	.alloc_context = alloc_context,
	.free_context = free_context,
	.alloc_pd = alloc_pd,
	.free_pd = free_pd,
	.reg_mr = reg_mr,
	.dereg_mr = dereg_mr,
	.create_cq = mana_create_cq,
	.destroy_cq = mana_destroy_cq,
	.create_qp = mana_create_qp,
	.modify_qp = mana_modify_qp,
	.destroy_qp = mana_destroy_qp,
	.sample_qp = mana_sample_qp,
	.ib_port = port_of,
	.sq_doorbell = on_sq_doorbell,
	.cq_armed = on_cq_armed,
};
