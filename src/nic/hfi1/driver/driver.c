/* hfi1's traits for the InfiniBand core (nic/ib/device.h), and the driver's table of operations. */
#include "nic/hfi1/driver/driver.h"

#include <stdlib.h>
#include <unistd.h>

#include "util/entropy.h"

/* rdmavt counts its timeouts in clock ticks, and rounds up. */
#define SHORTEST_TIMEOUT_NS (2 * NS_PER_MS)

/* A key is an MR's number, a generation that is never 0, and a zero byte. */
#define KEY_NUMBER UINT32_C(0xffff0000)
#define KEY_GENERATION UINT32_C(0x0000ff00)

enum {
	KEY_GENERATIONS = 255,
	KEY_TAG_BITS = 16,
	RECEIVE_CONTEXT = 1, /* the first context for data; context 0 is for control */
	PERMISSIVE_LID = 0xffff,
};

static_assert((int)HFI1_MAX_DEST_RD_ATOMIC == (int)RC_READ_DEPTH_LIMIT &&
		      (int)HFI1_MAX_SRQ_SGE <= (int)PACKET_PART_LIMIT,
	      "the transports allow what the adapter does");

struct hfi1_device {
	struct ib_device base;
	struct tid_context tid; /* each process has a receive context of its own */
};

static void shape_ring(enum ib_queue_kind kind, uint32_t depth, struct ib_queue *queue)
{
	const struct hfi1_ring_view shape = kind == IB_QUEUE_COMPLETIONS
						    ? hfi1_completion_ring(depth)
						    : hfi1_receive_ring(depth, queue->sges);

	queue->slots = shape.slots;
	queue->entry_size = shape.entry_size;
}

static size_t describe_ring(const struct ib_queue *queue, void *record)
{
	memcpy(record, &(struct hfi1_ring_reply){ queue->mapping.key },
	       sizeof(struct hfi1_ring_reply));
	return sizeof(struct hfi1_ring_reply);
}

/* rdmavt gives a receive that is too short the same status as any other invalid request. */
static enum ibv_wc_status receive_status(enum ib_status status)
{
	switch (status) {
	case IB_FLUSHED:
		return IBV_WC_WR_FLUSH_ERR;
	case IB_LOCAL_LENGTH:
	case IB_MALFORMED_WORK:
	case IB_INVALID_REQUEST:
		return IBV_WC_LOC_QP_OP_ERR;
	default:
		return IBV_WC_LOC_PROT_ERR;
	}
}

static int check_address(const struct ib_uverbs_qp_dest *dest, bool is_for_ah)
{
	bool is_multicast = dest->dlid >= UD_FIRST_MULTICAST_LID;

	if (is_multicast && !is_for_ah)
		return refuse(EINVAL, "a connected QP's peer needs a unicast LID, not %#x",
			      dest->dlid);
	if (!is_for_ah && dest->is_global && dest->sgid_index >= HFI1_GIDS)
		return refuse(EINVAL, "sgid_index is %u, but there are %d GIDs", dest->sgid_index,
			      HFI1_GIDS);
	if (dest->static_rate != IBV_RATE_MAX &&
	    (dest->static_rate < IBV_RATE_2_5_GBPS || dest->static_rate > IBV_RATE_600_GBPS))
		return refuse(EINVAL, "static_rate %u is no enum ibv_rate", dest->static_rate);
	if (dest->sl >= HFI1_SERVICE_LEVELS)
		return refuse(EINVAL, "the SL is %u, but must be under %d", dest->sl,
			      HFI1_SERVICE_LEVELS);
	if (is_multicast && dest->dlid != PERMISSIVE_LID && !dest->is_global)
		return refuse(EINVAL,
			      "an AH for multicast LID %#x needs is_global and the group's GID",
			      dest->dlid);
	return 0;
}

static int resolve(const struct ib_device *device, const struct ib_uverbs_qp_dest *dest,
		   bool is_for_ah, struct ib_destination *destination)
{
	const union ibv_gid source = hfi1_gid(device->base.config, dest->sgid_index);

	*destination = (struct ib_destination){
		.address = hfi1_address_of_lid(dest->dlid),
		.is_multicast = dest->dlid >= UD_FIRST_MULTICAST_LID,
		.mcast = dest->dlid,
		.av = ud_av_for(dest, &source),
	};
	return check_address(dest, is_for_ah);
}

static uint64_t number_host(const struct ib_device *device)
{
	return hfi1_lid_of_host(&device->base.config->host);
}

static struct fabric_address locate_host(const struct ib_device *device, uint64_t lid)
{
	(void)device;
	return hfi1_address_of_lid((uint16_t)lid);
}

static void on_attributes(struct ib_qp *qp)
{
	struct rc_attr *rc = &qp->rc.attr;

	if (qp->base.type == IBV_QPT_UC)
		qp->uc.base.mtu = MIN_OF(qp->uc.base.mtu, HFI1_MTU_8192);
	if (qp->base.type != IBV_QPT_RC)
		return;
	rc->mtu = MIN_OF(rc->mtu, HFI1_MTU_8192);
	/* The responder always has this many resources, whatever max_dest_rd_atomic was set to. */
	rc->max_dest_rd_atomic = HFI1_MAX_DEST_RD_ATOMIC;
	rc->max_rd_atomic = MIN_OF(rc->max_rd_atomic, HFI1_MAX_DEST_RD_ATOMIC);
	rc->timeout_ns = MAX_OF(rc->timeout_ns, SHORTEST_TIMEOUT_NS);
}

/*
 * Enables TID RDMA where it can work. A real adapter makes no packets for traffic to its own LID,
 * and drops a TID packet that has a GRH.
 */
static void on_ready(struct ib_qp *qp)
{
	const struct nic_config *config = qp->device->base.config;

	if (qp->state == IBV_QPS_RTS)
		tid_ready_to_send(&qp->rc);
	else if (hfi1_profile_of(config).has_tid_rdma && !qp->attr.dest.is_global &&
		 qp->attr.dest.dlid != hfi1_lid_of_host(&config->host))
		tid_attach(&qp->rc, &container_of(qp->device, struct hfi1_device, base)->tid);
}

static const struct ib_traits traits = {
	.rings = {
		.head_offset = offsetof(struct hfi1_ring, head),
		.tail_offset = offsetof(struct hfi1_ring, tail),
		.entries_offset = offsetof(struct hfi1_ring, entries),
		.sge_count_offset = offsetof(struct hfi1_receive, sge_count),
		.sge_count_mask = UINT8_MAX,
		.sges_offset = offsetof(struct hfi1_receive, sges),
		.rewinds_on_reset = true,
		.shape = shape_ring,
		.describe = describe_ring,
	},
	.psn_mask = PSN_MASK_31,
	.max_mtu = HFI1_MTU_10240,
	.key_tag_bits = KEY_TAG_BITS,
	.hidden_requests = TID_HIDDEN_REQUESTS,
	.parse_vendor = tid_parse,
	.first_counter = TID_COUNTER_END,
	.receive_status = receive_status,
	.max_qp_wr_note = " (the key max_qp_wrs)",
	.checks_whole_receives = true,
	.drops_long_messages = true,
	.invalidates_regions = true,
	.refuses_mcast_in_reset = true,
	.has_loopback = true,
	.qps_per_slot = HFI1_MAX_QP,
	.number_host = number_host,
	.locate_host = locate_host,
	.slot_count = HFI1_SLOTS,
	.first_qpn_of_slot = hfi1_first_qpn_of_slot,
	.slot_of_qpn = hfi1_slot_of_qpn,
	.resolve = resolve,
	.on_attributes = on_attributes,
	.on_ready = on_ready,
};

static int open_device(const struct nic_config *config, struct nic **nic)
{
	struct hfi1_device *device = calloc(1, sizeof(*device));

	if (!device)
		return -ENOMEM;
	device->base.limits = hfi1_limits(config);
	device->base.mtu = HFI1_MTU;
	ib_device_init(&device->base, &traits);
	tid_context_init(&device->tid, RECEIVE_CONTEXT, entropy_draw());
	*nic = &device->base.base;
	return 0;
}

static void forget_qps(struct nic *nic)
{
	ib_forget_qps(nic);
	tid_context_init(&container_of(nic, struct hfi1_device, base.base)->tid, RECEIVE_CONTEXT,
			 entropy_draw());
}

static int alloc_context(struct nic_context *context, struct udata *udata)
{
	(void)udata;
	/* Mapping keys start above 0, because key 0 means that there is no ring. */
	context->mappings.next_key = (uint64_t)sysconf(_SC_PAGESIZE);
	return 0;
}

static int reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		  struct udata *udata, struct nic_mr **mr)
{
	struct mr_table *mrs = &ib_device_of(pd->context)->mrs;
	int err = pin_error ? pin_error : mr_table_add(mrs, pd, attr, mr);

	(void)udata;
	if (err)
		return err;
	(*mr)->lkey = ((*mr)->lkey & KEY_NUMBER) |
		      field_prep(KEY_GENERATION, 1 + (mrs->registrations - 1) % KEY_GENERATIONS);
	(*mr)->rkey = (*mr)->lkey;
	return 0;
}

const struct nic_driver hfi1_driver = {
	IB_DRIVER_ENTRIES,
	.comp_vectors = 1,
	.open = open_device,
	.close = ib_device_close,
	.forget_qps = forget_qps,
	.query_device = hfi1_query_device,
	.query_port = hfi1_query_port,
	.alloc_context = alloc_context,
	.reg_mr = reg_mr,
	.create_ah = ib_create_ah,
	.destroy_ah = ib_destroy_ah,
	.create_cq = ib_create_cq,
	.create_srq = ib_create_srq,
	.create_qp = ib_create_qp,
	.modify_qp = ib_modify_qp,
	.post_send = hfi1_post_send,
	.post_recv = hfi1_post_recv,
	.post_srq_recv = hfi1_post_srq_recv,
	.poll_cq = hfi1_poll_cq,
};
