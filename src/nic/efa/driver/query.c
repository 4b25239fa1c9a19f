/* The device's limits, capabilities and port attributes, as the driver reports them. */
#include <endian.h>
#include <errno.h>

#include "nic/efa/driver/driver.h"
#include "util/log.h"

#define PAGE_SIZE_CAP UINT64_C(0xfffff000)

enum {
	SPEED_UNITS_PER_GBPS = 10,
	SPEED_NDR = 128, /* the highest that active_speed can hold */
};

static const struct efa_profile *profile_of(const struct nic *nic)
{
	return &container_of(nic, struct efa_device, base)->profile;
}

int efa_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr, struct udata *udata)
{
	const struct efa_profile *profile = profile_of(nic);
	bool has_rdma = profile->caps & (EFA_CAP_RDMA_READ | EFA_CAP_RDMA_WRITE);
	const struct efa_device_reply reply = {
		.max_sq_wr = profile->max_sq_wr,
		.max_rq_wr = EFA_MAX_RQ_WR,
		.max_sq_sge = EFA_MAX_SQ_SGE,
		.max_rq_sge = EFA_MAX_RQ_SGE,
		.max_rdma_size = has_rdma ? EFA_MAX_RDMA_SIZE : 0,
		.device_caps = profile->caps,
	};
	struct nic_identity identity;
	int err = udata_expect_nothing(udata);

	if (err)
		return err;
	nic->config->model->identify(nic->config, &identity);
	*attr = (struct ib_uverbs_query_device_resp){
		.node_guid = htobe64(identity.node_guid),
		.max_mr_size = EFA_MAX_MR_SIZE,
		.page_size_cap = PAGE_SIZE_CAP,
		.vendor_id = EFA_PCI_VENDOR,
		.vendor_part_id = profile->part_id,
		.hw_ver = profile->part_id,
		.max_qp = EFA_MAX_QP,
		.max_qp_wr = MIN_OF(profile->max_sq_wr, EFA_MAX_RQ_WR),
		.max_sge = MIN_OF(EFA_MAX_SQ_SGE, EFA_MAX_RQ_SGE),
		.max_sge_rd = has_rdma ? EFA_MAX_RDMA_SGE : 0,
		.max_cq = EFA_MAX_CQ,
		.max_cqe = EFA_MAX_CQE,
		.max_mr = EFA_MAX_MR,
		.max_pd = EFA_MAX_PD,
		.max_ah = EFA_MAX_AH,
		.max_pkeys = 1,
		.phys_port_cnt = 1,
	};
	udata_reply(udata, &reply, sizeof(reply));
	return 0;
}

int efa_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr)
{
	const struct efa_rate *rate = efa_rate_of(profile_of(nic));

	*attr = (struct ib_uverbs_query_port_resp){
		.max_msg_sz = EFA_MAX_MSG_SIZE,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = IBV_MTU_4096,
		.gid_tbl_len = 1,
		.pkey_tbl_len = 1,
		.lmc = EFA_LMC,
		.max_vl_num = 1,
		.active_width = rate->active_width,
		.active_speed = (uint8_t)MIN_OF(rate->active_speed, SPEED_NDR),
		.link_layer = IBV_LINK_LAYER_UNSPECIFIED,
	};
	return 0;
}

uint32_t efa_query_extended_speed(struct nic *nic)
{
	return efa_rate_of(profile_of(nic))->active_speed;
}

int efa_query_port_speed(struct nic *nic, uint64_t *speed)
{
	*speed = (uint64_t)profile_of(nic)->gbps * SPEED_UNITS_PER_GBPS;
	return 0;
}

int efa_alloc_context(struct nic_context *context, struct udata *udata)
{
	enum {
		NEEDED = EFA_CONTEXT_OFFERS_TX_BATCH | EFA_CONTEXT_OFFERS_MIN_SQ_WR
	};
	struct efa_device *device = efa_device_of(context);
	const struct efa_context_reply reply = {
		.cmds_supp_udata_mask = EFA_UDATA_QUERY_DEVICE | EFA_UDATA_CREATE_AH,
		.sub_cqs_per_cq = device->profile.sub_cqs,
		.inline_buf_size = EFA_WQE_INLINE_NARROW,
		.inline_buf_size_ex = device->profile.inline_size_ex,
		.max_llq_size = efa_max_llq_size(&device->profile),
		.max_tx_batch = EFA_MAX_TX_BATCH,
		.min_sq_wr = EFA_MIN_SQ_WR,
	};
	struct efa_context_request request = { 0 };
	int err = 0;

	/*
	 * Unlike other requests, this one may contain bits and bytes that the driver does not know.
	 */
	if (udata->request_size)
		memcpy(&request, udata->request, MIN_OF(sizeof(request), udata->request_size));
	if ((request.supported_caps & NEEDED) != NEEDED)
		err = refuse(EOPNOTSUPP,
			     "the provider offers capabilities %#x; the device needs %#x",
			     request.supported_caps, NEEDED);
	else
		udata_reply(udata, &reply, sizeof(reply));
	return efa_count_creation(device, EFA_COUNT_ALLOC_CONTEXT_ERR, err);
}
