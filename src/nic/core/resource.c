#include "nic/core/resource.h"

#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "nic/core/driver.h"
#include "nic/core/model.h"
#include "util/log.h"

static_assert((int)NIC_RESOURCE_COUNT <= (int)USAGE_KINDS, "a record has room for each");

const struct nic_resource_names nic_resource_names[NIC_RESOURCE_COUNT] = {
	[NIC_PDS] = { "max_pd", "PDs", false },
	[NIC_MRS] = { "max_mr", "MRs", false },
	[NIC_MR_BYTES] = { "max_mr_size", "bytes of MRs", true },
	[NIC_MWS] = { "max_mw", "memory windows", false },
	[NIC_DM_BYTES] = { "max_dm_size", "bytes of device memory", true },
	[NIC_AHS] = { "max_ah", "AHs", false },
	[NIC_CQS] = { "max_cq", "CQs", false },
	[NIC_SRQS] = { "max_srq", "SRQs", false },
	[NIC_QPS] = { "max_qp", "QPs", false },
	[NIC_COMP_CNTRS] = { "max_comp_cntr", "completion counters", false },
};

uint64_t nic_limit(const struct nic_config *config, enum nic_resource resource)
{
	return MAX_OF(config->raised_limits[resource], config->model->limits[resource]);
}

int nic_take(struct nic *nic, enum nic_resource resource, uint64_t amount)
{
	uint64_t limit = nic_limit(nic->config, resource);

	if (!limit || usage_take(&nic->usage, resource, amount, limit))
		return 0;
	return refuse(ENOMEM,
		      "%s has room for %" PRIu64
		      " %s, among all of its host's processes; the key %s raises that",
		      nic->config->name, limit, nic_resource_names[resource].plural,
		      nic_resource_names[resource].key);
}

void nic_give_back(struct nic *nic, enum nic_resource resource, uint64_t amount)
{
	if (nic_limit(nic->config, resource))
		usage_give_back(&nic->usage, resource, amount);
}

void *nic_allocate(struct nic *nic, enum nic_resource resource, size_t size)
{
	void *object = calloc(1, size);

	if (object && !nic_take(nic, resource, 1))
		return object;
	free(object);
	return NULL;
}

void nic_release(struct nic *nic, enum nic_resource resource, void *object)
{
	nic_give_back(nic, resource, 1);
	free(object);
}

int nic_refuse_in_process(enum nic_resource resource, uint32_t limit)
{
	return refuse(ENOMEM, "one process can have at most %u %s of this adapter", limit,
		      nic_resource_names[resource].plural);
}
