#include "nic/hfi1/profile.h"

#include "util/bits.h"

enum {
	ON,
	OFF,
};

static const char *const on_off[] = { [ON] = "on", [OFF] = "off", NULL };

const struct nic_key hfi1_keys[HFI1_KEY_COUNT] = {
	[HFI1_KEY_TID_RDMA] = { .name = "tid_rdma",
				.choices = on_off,
				.help = "large writes and reads as TID RDMA; on unless set" },
	[HFI1_KEY_MAX_QP_WRS] = { .name = "max_qp_wrs",
				  .help = "the most work requests that a QP's queue can hold",
				  .minimum = 1,
				  .maximum = UINT32_MAX },
};

struct hfi1_profile hfi1_profile_of(const struct nic_config *config)
{
	int64_t wrs = config->key_values[HFI1_KEY_MAX_QP_WRS];

	if (wrs == NIC_KEY_UNSET)
		wrs = HFI1_DEFAULT_MAX_QP_WRS;
	return (struct hfi1_profile){
		.max_qp_wr = (uint32_t)MIN_OF(wrs, HFI1_INVALID_QUEUE_INDEX - 1),
		.has_tid_rdma = config->key_values[HFI1_KEY_TID_RDMA] != OFF,
	};
}
