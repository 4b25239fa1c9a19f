/* Creating and destroying queue pairs. Each gets the sizes that it asks for, but no inline data. */
#include <stdlib.h>

#include "nic/core/open_port.h"
#include "nic/hfi1/driver/driver.h"

static int check_queue(const struct hfi1_device *device, const char *side, uint32_t depth,
		       uint32_t sges)
{
	if (depth > device->profile.max_qp_wr || sges > HFI1_MAX_SGE)
		return refuse(EINVAL,
			      "a %s queue holds at most %u requests (the key max_qp_wrs) of %d "
			      "SGEs, not %u of %u",
			      side, device->profile.max_qp_wr, HFI1_MAX_SGE, depth, sges);
	return 0;
}

static int check_creation(const struct hfi1_device *device, const struct nic_qp_attr *attr)
{
	const struct ibv_qp_cap *cap = &attr->cap;

	if (attr->create_flags)
		return refuse(EOPNOTSUPP, "hfi1 takes no QP creation flags, but got %#x",
			      attr->create_flags);
	if (check_queue(device, "send", cap->max_send_wr, cap->max_send_sge) ||
	    (!attr->srq && check_queue(device, "receive", cap->max_recv_wr, cap->max_recv_sge)))
		return -EINVAL;
	if (!attr->srq &&
	    !(cap->max_send_wr | cap->max_send_sge | cap->max_recv_wr | cap->max_recv_sge))
		return refuse(EINVAL, "a QP needs room for something, but all its sizes are 0");
	if (attr->type != IBV_QPT_RC && attr->type != IBV_QPT_UC && attr->type != IBV_QPT_UD)
		return refuse(EOPNOTSUPP, "hfi1 has RC, UC and UD, but no QPs of type %d",
			      attr->type);
	return 0;
}

static struct hfi1_qp *allocate_qp(struct nic_pd *pd, const struct nic_qp_attr *attr)
{
	struct hfi1_srq *srq = attr->srq ? hfi1_srq_of(attr->srq) : NULL;
	uint32_t sges = srq ? hfi1_ring_sges(&srq->queue.ring) : attr->cap.max_recv_sge;
	struct hfi1_qp *qp = calloc(1, sizeof(*qp) + sges * sizeof(qp->receive_sges[0]));

	if (!qp)
		return NULL;
	qp->base = (struct nic_qp){ .pd = pd, .cap = attr->cap, .type = attr->type };
	qp->base.cap.max_inline_data = 0;
	qp->device = hfi1_device_of(pd->context);
	qp->memory = hfi1_memory_of(pd);
	qp->send_cq = hfi1_cq_of(attr->send_cq);
	qp->recv_cq = hfi1_cq_of(attr->recv_cq);
	qp->srq = srq;
	qp->listener = attr->listener;
	qp->signals_all = attr->signal_all;
	return qp;
}

static void free_qp(struct hfi1_qp *qp)
{
	hfi1_qp_free_transport(qp);
	hfi1_queue_destroy(qp->base.pd->context, &qp->receives);
	free(qp);
}

static int number(struct hfi1_qp *qp)
{
	struct hfi1_device *device = qp->device;
	int err = ib_port_open(&device->port);
	uint32_t index;

	if (err)
		return err;
	if (id_table_add(&device->qps, qp, HFI1_MAX_QP, &index))
		return refuse(ENOMEM, "no room for another QP: the limit is %d", HFI1_MAX_QP);
	device->first_qpn = hfi1_first_qpn_of_slot(device->port.port.slot);
	qp->base.qpn = device->first_qpn +
		       nic_use_qp_index(&device->base, &device->port.port, index) % HFI1_MAX_QP;
	return 0;
}

int hfi1_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		   struct nic_qp **created)
{
	struct hfi1_qp *qp;
	int err = check_creation(hfi1_device_of(pd->context), attr);

	if (err)
		return err;
	qp = allocate_qp(pd, attr);
	if (!qp)
		return -ENOMEM;
	err = hfi1_qp_init_transport(qp);
	if (!err && !qp->srq)
		err = hfi1_queue_create(
			pd->context,
			hfi1_receive_ring(attr->cap.max_recv_wr, attr->cap.max_recv_sge),
			&qp->receives);
	if (!err)
		err = number(qp);
	if (err) {
		free_qp(qp);
		return err;
	}
	hfi1_offer_ring(udata, &qp->receives);
	*created = &qp->base;
	return 0;
}

int hfi1_post_recv(struct nic_qp *base, const struct ibv_recv_wr *wr)
{
	struct hfi1_qp *qp = hfi1_qp_of(base);
	int err;

	if (qp->state == IBV_QPS_RESET || qp->srq)
		return refuse(EINVAL, "QP %u takes no receives: it is in RESET, or has an SRQ",
			      base->qpn);
	err = hfi1_ring_post_receive(&qp->receives.ring, wr);
	if (qp->state == IBV_QPS_ERR)
		hfi1_flush_receives(qp);
	return err;
}

void hfi1_destroy_qp(struct nic_qp *base)
{
	struct hfi1_qp *qp = hfi1_qp_of(base);
	struct hfi1_device *device = qp->device;

	ib_port_catch_up(&device->port);
	hfi1_detach_all_groups(qp);
	hfi1_qp_set_state(qp, IBV_QPS_RESET);
	id_table_remove(&device->qps, hfi1_qp_id(device, base->qpn));
	free_qp(qp);
}
