#include "cli/features.h"

#include "util/log.h"

static const char *const names[NIC_FEATURE_COUNT] = {
	[NIC_FEATURE_RC] = "RC QPs",
	[NIC_FEATURE_UC] = "UC QPs",
	[NIC_FEATURE_UD] = "UD QPs",
	[NIC_FEATURE_SRD] = "SRD QPs",
	[NIC_FEATURE_XRC] = "XRC",
	[NIC_FEATURE_RAW_PACKET] = "raw packet QPs",
	[NIC_FEATURE_SRQ] = "SRQs",
	[NIC_FEATURE_INLINE] = "inline data",
	[NIC_FEATURE_WR_API] = "ibv_wr_*()",
	[NIC_FEATURE_ATOMICS] = "atomics",
	[NIC_FEATURE_WINDOWS] = "memory windows",
	[NIC_FEATURE_ON_DEMAND] = "on-demand paging",
	[NIC_FEATURE_MULTICAST] = "multicast",
	[NIC_FEATURE_QUERY_QP] = "ibv_query_qp()",
	[NIC_FEATURE_RESIZE_CQ] = "ibv_resize_cq()",
	[NIC_FEATURE_RDMA_CM] = "rdma_cm",
};

void features_explain_lack(const struct nic_config *device, enum nic_feature feature)
{
	struct user_error others = { "" };

	for (size_t i = 0; nic_models[i]; i++)
		if (nic_models[i]->features >> feature & 1)
			user_error_append(&others, "%s%s",
					  others.text[0] ? " or " : "try --device ",
					  nic_models[i]->name);
	log_warn("the program asked for %s, which %s lacks; %s", names[feature],
		 device->model->name, others.text[0] ? others.text : "so do the other models");
}
