/* Creating, changing and attaching completion counters. */
#include <errno.h>
#include <inttypes.h>

#include "nic/efa/driver/driver.h"
#include "util/log.h"
#include "util/verb_names.h"

static struct efa_comp_cntr *efa_comp_cntr_of(struct nic_comp_cntr *cntr)
{
	return container_of(cntr, struct efa_comp_cntr, base);
}

static int check_offered(const struct efa_device *device)
{
	if (!(device->profile.caps & EFA_CAP_COMP_CNTR))
		return refuse(EOPNOTSUPP,
			      "%s has no completion counters; the key comp_cntr=on adds them",
			      device->base.config->name);
	return 0;
}

int efa_query_comp_cntr_caps(struct nic *nic, struct nic_comp_cntr_caps *caps)
{
	*caps = (struct nic_comp_cntr_caps){
		.max_value = EFA_MAX_COUNT,
		.max_counters =
			(uint32_t)MIN_OF(nic_limit(nic->config, NIC_COMP_CNTRS), UINT32_MAX),
		.op_mask = NIC_ALL_COUNTED_OPS,
	};
	return check_offered(container_of(nic, struct efa_device, base));
}

int efa_create_comp_cntr(struct nic_context *context, struct nic_buffer *const counts[NIC_COUNTS],
			 struct nic_comp_cntr **created)
{
	struct efa_device *device = efa_device_of(context);
	struct efa_comp_cntr *cntr;
	int err = check_offered(device);

	if (err)
		return err;
	for (size_t i = 0; i < NIC_COUNTS; i++)
		if (counts[i]->pin.length < sizeof(uint64_t) || counts[i]->start % sizeof(uint64_t))
			return refuse(EINVAL,
				      "a count needs 8 bytes aligned to 8, but got %" PRIu64
				      " at %#" PRIx64,
				      counts[i]->pin.length, counts[i]->start);
	cntr = nic_allocate(&device->base, NIC_COMP_CNTRS, sizeof(*cntr));
	if (!cntr)
		return efa_count_command(device, -ENOMEM);
	cntr->base.context = context;
	/* Each count is a counter of its own to the device, and takes a command. */
	for (size_t i = 0; i < NIC_COUNTS; i++) {
		cntr->buffers[i] = counts[i];
		efa_comp_cntr_store(cntr, i, 0);
		efa_count_command(device, 0);
	}
	*created = &cntr->base;
	return 0;
}

int efa_modify_comp_cntr(struct nic_comp_cntr *base, const struct nic_count_change *change)
{
	struct efa_comp_cntr *cntr = efa_comp_cntr_of(base);

	efa_comp_cntr_store(cntr, change->count,
			    change->value + (change->adds ? cntr->values[change->count] : 0));
	return efa_count_command(efa_device_of(base->context), 0);
}

int efa_attach_comp_cntr(struct nic_qp *base, struct nic_comp_cntr *cntr, uint32_t op_mask)
{
	enum {
		OF_SQ = 1 << NIC_COUNTED_SEND | 1 << NIC_COUNTED_READ | 1 << NIC_COUNTED_WRITE
	};
	struct efa_qp *qp = efa_qp_of(base);

	if (qp->state != IBV_QPS_RESET && qp->state != IBV_QPS_INIT)
		return efa_count_command(
			qp->device,
			refuse(EINVAL,
			       "QP %u is in %s; attach completion counters in RESET or INIT",
			       base->qpn, qp_state_name(qp->state)));
	for (unsigned op = 0; op < NIC_COUNTED_OPS; op++)
		if (op_mask & 1U << op)
			qp->comp_cntrs[op] = efa_comp_cntr_of(cntr);
	qp->sq.is_counted |= (op_mask & OF_SQ) != 0;
	qp->rq.is_counted |= (op_mask & ~OF_SQ) != 0;
	/* A QP with a counter is watched more closely. */
	if (list_is_linked(&qp->watch.in_engine)) {
		engine_watch_stop(&qp->watch);
		efa_qp_watch(qp);
	}
	return efa_count_command(qp->device, 0);
}

void efa_destroy_comp_cntr(struct nic_comp_cntr *cntr)
{
	struct efa_device *device = efa_device_of(cntr->context);

	for (size_t i = 0; i < NIC_COUNTS; i++)
		efa_count_command(device, 0);
	nic_release(&device->base, NIC_COMP_CNTRS, efa_comp_cntr_of(cntr));
}
