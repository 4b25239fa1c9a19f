/* The device, its contexts, and the driver's table of operations. */
#include "nic/mana/driver/driver.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "nic/core/resource.h"
#include "nic/ib/port/shards.h"
#include "nic/rocev2/gids.h"
#include "util/abandon.h"
#include "util/log.h"

enum {
	KEY_TAG_BITS = 8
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
		mana_uc_configure(qp);
	}
}

static int alloc_context(struct nic_context *base, struct udata *udata)
{
	const struct mana_context_reply reply = { .comp_mask = MANA_CONTEXT_HAS_PDNS };
	struct mana_context *context;
	int err = udata_expect_nothing(udata);

	if (err)
		return err;
	context = calloc(1, sizeof(*context));
	/* The context's only mapping, so its key is MANA_DOORBELL_KEY. */
	err = context ? mapping_create(&base->mappings, MANA_PAGE_SIZE, &context->doorbells)
		      : -ENOMEM;
	if (err) {
		free(context);
		return err;
	}
	list_init(&context->cqs);
	base->driver_data = context;
	udata_reply(udata, &reply, sizeof(reply));
	return 0;
}

static void free_context(struct nic_context *base)
{
	struct mana_context *context = base->driver_data;

	mapping_destroy(&base->mappings, &context->doorbells);
	free(context);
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

static void claim_qp(struct nic_qp *qp, struct shard *shard)
{
	ib_shards_claim(&mana_qp_of(qp)->device->port, qp->qpn, shard);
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
	.gids_changed = on_gids_changed,
	.alloc_context = alloc_context,
	.free_context = free_context,
	.alloc_pd = mana_alloc_pd,
	.free_pd = mana_free_pd,
	.reg_mr = mana_reg_mr,
	.dereg_mr = mana_dereg_mr,
	.alloc_mw = mana_alloc_mw,
	.dealloc_mw = mana_dealloc_mw,
	.alloc_dm = mana_alloc_dm,
	.free_dm = mana_free_dm,
	.reg_dm_mr = mana_reg_dm_mr,
	.create_cq = mana_create_cq,
	.destroy_cq = mana_destroy_cq,
	.create_qp = mana_create_qp,
	.modify_qp = mana_modify_qp,
	.destroy_qp = mana_destroy_qp,
	.sample_qp = mana_sample_qp,
	.ib_port = port_of,
	.sq_doorbell = on_sq_doorbell,
	.claim_qp = claim_qp,
	.cq_armed = on_cq_armed,
};
