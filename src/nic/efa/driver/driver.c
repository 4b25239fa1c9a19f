/* Opening the device, and the driver's table of operations. */
#include "nic/efa/driver/driver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "util/abandon.h"
#include "util/log.h"

enum {
	KEY_TAG_BITS = 6
};

static_assert(((uint64_t)EFA_MAX_MR << KEY_TAG_BITS) - 1 <= EFA_LKEY_MASK, "an lkey fits a WQE");

int efa_count_command(struct efa_device *device, int result)
{
	efa_count(device, EFA_COUNT_SUBMITTED_CMDS, 1);
	efa_count(device, EFA_COUNT_COMPLETED_CMDS, 1);
	efa_count(device, EFA_COUNT_CMDS_ERR, result != 0);
	return result;
}

int efa_count_creation(struct efa_device *device, enum efa_counter failures, int result)
{
	efa_count(device, failures, result != 0);
	/*
	 * Only success and ENOMEM count as admin commands. The real driver detects the other errors
	 * without asking the device.
	 */
	return !result || result == -ENOMEM ? efa_count_command(device, result) : result;
}

/* A QP's index has 8 bits, and the number of any other object has 16. */
int efa_allocate_id(struct efa_device *device, enum nic_resource resource, struct id_table *table,
		    void *object, uint32_t *number)
{
	uint32_t limit =
		resource == NIC_QPS
			? EFA_MAX_QP
			: (uint32_t)MIN_OF(nic_limit(device->base.config, resource), UINT16_MAX);
	int err = nic_take(&device->base, resource, 1);

	if (err || !id_table_add(table, object, limit, number))
		return err;
	nic_give_back(&device->base, resource, 1);
	return nic_refuse_in_process(resource, limit);
}

void efa_free_id(struct efa_device *device, enum nic_resource resource, struct id_table *table,
		 uint32_t number)
{
	id_table_remove(table, number);
	nic_give_back(&device->base, resource, 1);
}

static int open_device(const struct nic_config *config, struct nic **nic)
{
	struct efa_device *device = calloc(1, sizeof(*device));

	if (!device)
		return -ENOMEM;
	device->profile = efa_profile_of(config);
	mr_table_init(&device->mrs, EFA_MAX_MR, KEY_TAG_BITS);
	list_init(&device->hosts);
	*nic = &device->base;
	return 0;
}

static void close_device(struct nic *nic)
{
	struct efa_device *device = container_of(nic, struct efa_device, base);

	if (device->is_port_open)
		engine_close_port(&device->port);
	id_table_free(&device->pds);
	id_table_free(&device->ahs);
	id_table_free(&device->cqs);
	id_table_free(&device->qps);
	mr_table_free(&device->mrs);
	free(device);
}

static void forget_qps(struct nic *nic)
{
	struct efa_device *device = container_of(nic, struct efa_device, base);

	abandon(&device->qps, sizeof(device->qps));
	device->qps = (struct id_table){ 0 };
	device->is_port_open = false;
	list_for_each(node, &device->hosts) {
		struct efa_host *host = container_of(node, struct efa_host, in_device);

		memset(host->senders, 0, sizeof(host->senders));
		list_init(&host->channel_peers);
	}
}

static void on_sq_doorbell(struct nic_qp *qp)
{
	efa_sq_fetch(efa_qp_of(qp));
}

static void on_cq_armed(struct nic_cq *cq)
{
	efa_cq_arm(efa_cq_of(cq));
}

static void on_qp_exposed(struct nic_qp *base)
{
	struct efa_qp *qp = efa_qp_of(base);

	qp->is_exposed = true;
	engine_watch_stop(&qp->watch); /* it is watched more closely from now on */
	efa_qp_watch(qp);
}

static void on_cq_exposed(struct nic_cq *cq)
{
	efa_cq_of(cq)->is_exposed = true;
	efa_cq_watch(efa_cq_of(cq));
}

const struct nic_driver efa_driver = {
	.gets_rounded_depths = true,
	.comp_vectors = EFA_COMP_VECTORS,
	.has_dma_bufs = true,
	.takes_cq_buffers = true,
	.open = open_device,
	.close = close_device,
	.forget_qps = forget_qps,
	.query_device = efa_query_device,
	.query_port = efa_query_port,
	.query_extended_speed = efa_query_extended_speed,
	.query_port_speed = efa_query_port_speed,
	.alloc_context = efa_alloc_context,
	.alloc_pd = efa_alloc_pd,
	.free_pd = efa_free_pd,
	.reg_mr = efa_reg_mr,
	.dereg_mr = efa_dereg_mr,
	.mr_method = efa_mr_method,
	.create_ah = efa_create_ah,
	.destroy_ah = efa_destroy_ah,
	.create_cq = efa_create_cq,
	.destroy_cq = efa_destroy_cq,
	.query_comp_cntr_caps = efa_query_comp_cntr_caps,
	.create_comp_cntr = efa_create_comp_cntr,
	.modify_comp_cntr = efa_modify_comp_cntr,
	.attach_comp_cntr = efa_attach_comp_cntr,
	.destroy_comp_cntr = efa_destroy_comp_cntr,
	.create_qp = efa_create_qp,
	.modify_qp = efa_modify_qp,
	.sample_qp = efa_sample_qp,
	.query_qp = efa_query_qp,
	.destroy_qp = efa_destroy_qp,
	.sq_doorbell = on_sq_doorbell,
	.claim_qp = efa_claim_qp,
	.cq_armed = on_cq_armed,
	.qp_exposed = on_qp_exposed,
	.cq_exposed = on_cq_exposed,
};
