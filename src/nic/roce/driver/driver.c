/* roce's traits for the InfiniBand core (nic/ib/device.h), and the driver's table of operations. */
#include "nic/roce/driver/driver.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "nic/ib/driver.h"
#include "nic/ib/window.h"
#include "nic/roce/abi.h"
#include "nic/roce/limits.h"
#include "util/clock.h"

enum {
	KEY_TAG_BITS = 8
};

static_assert((uint64_t)(ROCE_MAX_MR + 1) << KEY_TAG_BITS <= IB_WINDOW_KEY &&
		      (int)ROCE_MAX_RD_ATOMIC <= (int)RC_READ_DEPTH_LIMIT,
	      "the core allows what the adapter does");

static enum ibv_wc_status receive_status(enum ib_status status)
{
	switch (status) {
	case IB_FLUSHED:
		return IBV_WC_WR_FLUSH_ERR;
	case IB_LOCAL_LENGTH:
		return IBV_WC_LOC_LEN_ERR;
	case IB_MALFORMED_WORK:
		return IBV_WC_LOC_QP_OP_ERR;
	case IB_INVALID_REQUEST:
		return IBV_WC_REM_INV_REQ_ERR;
	default:
		return ib_is_protection_error(status) ? IBV_WC_LOC_PROT_ERR : IBV_WC_LOC_ACCESS_ERR;
	}
}

static NOINLINE void set_timestamp(struct roce_cqe *cqe)
{
	cqe->timestamp = clock_now_ns();
}

/* A failed CQE has only the three fields that verbs.h promises. */
static void amend_cqe(const struct ib_cq *cq, struct ib_uverbs_wc *wc,
		      const struct ib_request *request)
{
	if (unlikely(wc->status != IBV_WC_SUCCESS)) {
		*wc = (struct ib_uverbs_wc){ .wr_id = wc->wr_id,
					     .status = wc->status,
					     .qp_num = wc->qp_num };
	} else if (!request) {
		/* Only a datagram's completion has a port number, and names its sender. */
		wc->src_qp = wc->port_num ? wc->src_qp : 0;
		wc->wc_flags |= IBV_WC_GRH;
		wc->slid = 0;
	} else if (request->operation == IB_SEND_WITH_IMM ||
		   request->operation == IB_WRITE_WITH_IMM) {
		wc->wc_flags = IBV_WC_WITH_IMM;
	}
	if (unlikely(cq->has_timestamps))
		set_timestamp((struct roce_cqe *)wc);
}

static uint8_t round_read_depth(uint8_t depth)
{
	return depth ? (uint8_t)round_up_pow2(depth) : 0;
}

static void on_attributes(struct ib_qp *qp)
{
	if (qp->base.type != IBV_QPT_RC)
		return;
	qp->rc.attr.max_rd_atomic = qp->attr.max_rd_atomic =
		round_read_depth(qp->attr.max_rd_atomic);
	qp->rc.attr.max_dest_rd_atomic = qp->attr.max_dest_rd_atomic =
		round_read_depth(qp->attr.max_dest_rd_atomic);
	qp->rc.attr.takes_atomic_writes = true;
}

static uint32_t first_qpn_of_slot(unsigned slot)
{
	return field_prep(ROCE_QPN_SLOT, slot + 1);
}

static unsigned slot_of_qpn(uint32_t qpn)
{
	return MIN_OF(field_get(ROCE_QPN_SLOT, qpn) - 1, ROCE_SLOTS);
}

static const struct ib_traits traits = {
	.rings = {
		.head_offset = offsetof(struct roce_ring, producer),
		.tail_offset = offsetof(struct roce_ring, consumer),
		.entries_offset = offsetof(struct roce_ring, slots),
		.sge_count_offset = offsetof(struct roce_receive_wqe, buffers.sge_count),
		.sge_count_mask = UINT32_MAX,
		.sges_offset = offsetof(struct roce_receive_wqe, buffers.sges),
		.shape = roce_shape_ring,
		.initialise = roce_initialise_ring,
		.describe = roce_describe_ring,
	},
	.psn_mask = PSN_MASK_24,
	.max_mtu = IBV_MTU_4096,
	.key_tag_bits = KEY_TAG_BITS,
	.first_counter = COUNTER_MODEL_FIRST,
	.max_qp_wr_note = "",
	.receive_status = receive_status,
	.slot_count = ROCE_SLOTS,
	.qps_per_slot = ROCE_QPS_PER_SLOT,
	.first_qpn_of_slot = first_qpn_of_slot,
	.slot_of_qpn = slot_of_qpn,
	.number_host = roce_number_host,
	.locate_host = roce_locate_host,
	.resolve = roce_resolve_av,
	.round_up = roce_round_up,
	.on_attributes = on_attributes,
	.amend_cqe = amend_cqe,
	.amend_av = roce_amend_av,
	.fetch_sends = roce_fetch_sends,
};

static int open_device(const struct nic_config *config, struct nic **nic)
{
	struct roce_device *device = calloc(1, sizeof(*device));

	if (!device)
		return -ENOMEM;
	device->base.limits = roce_limits(config);
	device->base.mtu = roce_active_mtu(config);
	device->null_ah.users = 1;
	ib_device_init(&device->base, &traits);
	*nic = &device->base.base;
	return 0;
}

static void close_device(struct nic *nic)
{
	id_table_free(&container_of(nic, struct roce_device, base.base)->ahs);
	ib_device_close(nic);
}

static int alloc_context(struct nic_context *context, struct udata *udata)
{
	(void)udata;
	context->mappings.next_key = (uint64_t)sysconf(_SC_PAGESIZE);
	return 0;
}

const struct nic_driver roce_driver = {
	IB_DRIVER_ENTRIES,
	.comp_vectors = ROCE_COMP_VECTORS,
	/* A receive that is posted in ERR must be flushed, and Soft-RoCE's provider rings nothing.
	 */
	.needs_receive_doorbell = true,
	.optional_access = IBV_ACCESS_ON_DEMAND | IB_ACCESS_FLUSH,
	.gets_rounded_depths = true,
	.has_dma_bufs = true,
	.open = open_device,
	.close = close_device,
	.forget_qps = ib_forget_qps,
	.query_device = roce_query_device,
	.query_device_ex = roce_query_device_ex,
	.query_port = roce_query_port,
	.query_port_speed = roce_query_port_speed,
	.gids_changed = roce_gids_changed,
	.alloc_context = alloc_context,
	.reg_mr = roce_reg_mr,
	.rereg_mr = roce_rereg_mr,
	.advise_mr = roce_advise_mr,
	.alloc_mw = ib_alloc_mw,
	.dealloc_mw = ib_dealloc_mw,
	.create_ah = roce_create_ah,
	.destroy_ah = roce_destroy_ah,
	.create_cq = roce_create_cq,
	.create_srq = roce_create_srq,
	.create_qp = roce_create_qp,
	.modify_qp = roce_modify_qp,
	.post_send_ring = roce_post_send_ring,
};
