/* Creating and destroying queue pairs. */
#include <stdlib.h>

#include "nic/core/open_port.h"
#include "nic/core/resource.h"
#include "nic/ib/driver.h"
#include "util/verb_names.h"

static int check_queue(const struct ib_device *device, const char *side, uint32_t depth,
		       uint32_t sges)
{
	if (depth > device->limits.max_qp_wr || sges > device->limits.max_sge)
		return refuse(EINVAL,
			      "a %s queue holds at most %u requests%s of %d SGEs, not %u of %u",
			      side, device->limits.max_qp_wr, device->traits->max_qp_wr_note,
			      device->limits.max_sge, depth, sges);
	return 0;
}

static int check_creation(const struct ib_device *device, const struct nic_qp_attr *attr)
{
	const char *model = device->base.config->model->name;
	const struct ibv_qp_cap *cap = &attr->cap;

	if (attr->create_flags)
		return refuse(EOPNOTSUPP, "%s takes no QP creation flags, but got %#x", model,
			      attr->create_flags);
	if (check_queue(device, "send", cap->max_send_wr, cap->max_send_sge) ||
	    (!attr->srq && check_queue(device, "receive", cap->max_recv_wr, cap->max_recv_sge)))
		return -EINVAL;
	if (!attr->srq && !device->traits->round_up &&
	    !(cap->max_send_wr | cap->max_send_sge | cap->max_recv_wr | cap->max_recv_sge))
		return refuse(EINVAL, "a QP needs room for something, but all its sizes are 0");
	if (attr->type != IBV_QPT_RC && attr->type != IBV_QPT_UC && attr->type != IBV_QPT_UD)
		return refuse(EOPNOTSUPP, "%s has RC, UC and UD, but no %s QPs", model,
			      qp_type_name(attr->type));
	return 0;
}

static struct ib_qp *allocate_qp(struct nic_pd *pd, const struct nic_qp_attr *attr)
{
	struct ib_device *device = ib_device_of(pd->context);
	struct ib_srq *srq = attr->srq ? ib_srq_of(attr->srq) : NULL;
	uint32_t sges = srq ? srq->queue.sges : attr->cap.max_recv_sge;
	struct ib_qp *qp = nic_allocate(&device->base, NIC_QPS,
					sizeof(*qp) + sges * sizeof(qp->receive_sges[0]));

	if (!qp)
		return NULL;
	qp->base = (struct nic_qp){ .pd = pd, .cap = attr->cap, .type = attr->type };
	if (device->traits->round_up)
		device->traits->round_up(&qp->base.cap);
	else
		qp->base.cap.max_inline_data = 0;
	qp->device = device;
	ib_domain_init(&qp->domain, &device->mrs, pd);
	qp->domain.qp = device->limits.max_mw ? &qp->base : NULL;
	qp->domain.send_ring = device->traits->fetch_sends ? &qp->sends : NULL;
	qp->send_cq = ib_cq_of(attr->send_cq);
	qp->recv_cq = ib_cq_of(attr->recv_cq);
	qp->srq = srq;
	qp->listener = attr->listener;
	qp->sq_sig_all = attr->signal_all;
	return qp;
}

static void free_qp(struct ib_qp *qp)
{
	ib_qp_free_transport(qp);
	ib_queue_destroy(qp->base.pd->context, &qp->receives);
	ib_queue_destroy(qp->base.pd->context, &qp->sends);
	nic_release(&qp->device->base, NIC_QPS, qp);
}

static int allocate_qpn(struct ib_qp *qp)
{
	struct ib_device *device = qp->device;
	int err = ib_port_open(&device->port);
	uint32_t index;

	if (err)
		return err;
	if (id_table_add(&device->qps, qp, device->traits->qps_per_slot, &index))
		return nic_refuse_in_process(NIC_QPS, device->traits->qps_per_slot);
	device->first_qpn = device->traits->first_qpn_of_slot(device->port.port.slot);
	qp->base.qpn =
		device->first_qpn + nic_use_qp_index(&device->base, &device->port.port, index) %
					    device->traits->qps_per_slot;
	return 0;
}

int ib_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		 struct nic_qp **created)
{
	struct ib_qp *qp;
	int err = check_creation(ib_device_of(pd->context), attr);

	if (err)
		return err;
	qp = allocate_qp(pd, attr);
	if (!qp)
		return -ENOMEM;
	err = ib_qp_init_transport(qp);
	if (!err && !qp->srq)
		err = ib_queue_create(pd->context, IB_QUEUE_RECEIVES, attr->cap.max_recv_wr,
				      attr->cap.max_recv_sge, &qp->receives);
	if (!err && qp->domain.send_ring)
		err = ib_queue_create(
			pd->context, IB_QUEUE_SENDS, attr->cap.max_send_wr,
			(uint32_t)align_up(qp->base.cap.max_inline_data, sizeof(struct ibv_sge)) /
				sizeof(struct ibv_sge),
			&qp->sends);
	if (!err)
		err = allocate_qpn(qp);
	if (err) {
		free_qp(qp);
		return err;
	}
	ib_queue_reply_mmap_info(pd->context, &qp->receives, udata);
	*created = &qp->base;
	return 0;
}

void ib_destroy_qp(struct nic_qp *base)
{
	struct ib_qp *qp = ib_qp_of(base);
	struct ib_device *device = qp->device;

	ib_port_catch_up(&device->port);
	ib_detach_all_mcasts(qp);
	ib_qp_set_state(qp, IBV_QPS_RESET);
	id_table_remove(&device->qps, ib_qp_id(device, base->qpn));
	free_qp(qp);
}
