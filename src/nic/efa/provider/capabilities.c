/* The direct verbs that report the device's capabilities: RDMA read and write, and inline sizes. */
#include "nic/efa/provider/context.h"

/* These are hidden from a caller whose efadv_device_attr is too old to have max_rdma_size. */
enum {
	CAPS_THAT_NEED_RDMA_SIZE =
		EFADV_DEVICE_ATTR_CAPS_RDMA_READ | EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE,
};

static uint32_t public_caps(const struct efa_user_context *context)
{
	static const struct {
		uint32_t in_driver;
		uint32_t in_efadv;
	} bits[] = {
		{ EFA_CAP_RDMA_READ, EFADV_DEVICE_ATTR_CAPS_RDMA_READ },
		{ EFA_CAP_RDMA_WRITE, EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE },
		{ EFA_CAP_RNR_RETRY, EFADV_DEVICE_ATTR_CAPS_RNR_RETRY },
		{ EFA_CAP_CQ_WITH_SGID, EFADV_DEVICE_ATTR_CAPS_CQ_WITH_SGID },
		{ EFA_CAP_UNSOLICITED_WRITE_RECV, EFADV_DEVICE_ATTR_CAPS_UNSOLICITED_WRITE_RECV },
		{ EFA_CAP_CQ_WITH_EXT_MEM, EFADV_DEVICE_ATTR_CAPS_CQ_WITH_EXT_MEM_DMABUF },
		{ EFA_CAP_COMP_CNTR, EFADV_DEVICE_ATTR_CAPS_COMP_CNTR },
	};
	uint32_t caps = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
		if (efa_can(context, bits[i].in_driver))
			caps |= bits[i].in_efadv;
	return caps;
}

EXPORTED int efadv_query_device(struct ibv_context *context, struct efadv_device_attr *attr,
				uint32_t inlen)
{
	const struct efa_user_context *efa = to_efa_context(context);
	int error = CHECK_DIRECT_VERB(context, attr, inline_buf_size_ex, inlen);

	if (error)
		return verb_status(error);
	memset(attr, 0, inlen);
	attr->max_sq_wr = efa->device.max_sq_wr;
	attr->max_rq_wr = efa->device.max_rq_wr;
	attr->max_sq_sge = efa->device.max_sq_sge;
	attr->max_rq_sge = efa->device.max_rq_sge;
	attr->inline_buf_size = efa->queues.inline_buf_size;
	attr->inline_buf_size_ex = efa->queues.inline_buf_size_ex;

	if (HAS_FIELD(attr, max_rdma_size, inlen)) {
		attr->max_rdma_size = efa->device.max_rdma_size;
		attr->device_caps = public_caps(efa);
	} else if (HAS_FIELD(attr, device_caps, inlen)) {
		attr->device_caps = public_caps(efa) & ~CAPS_THAT_NEED_RDMA_SIZE;
	}
	return 0;
}
