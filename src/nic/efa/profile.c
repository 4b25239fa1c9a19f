#include "nic/efa/profile.h"

#include "nic/efa/abi.h"
#include "nic/efa/rings.h"
#include "util/bits.h"

enum {
	SWITCH_ON,
	SWITCH_OFF
};

static const char *const switch_choices[] = { [SWITCH_ON] = "on", [SWITCH_OFF] = "off", NULL };
static const char *const generation_choices[] = { "v1", "v2", "v3", "v4", "v5", NULL };
static const char *const gbps_choices[] = { "100", "200", "400", "800", "1600", NULL };

const struct nic_key efa_keys[EFA_KEY_COUNT] = {
	[EFA_KEY_PROFILE] = { .name = "profile",
			      .choices = generation_choices,
			      .help = "a generation; without one, part 0xefa1 with every feature" },
	[EFA_KEY_RDMA_READ] = { .name = "rdma_read",
				.choices = switch_choices,
				.help = "RDMA read" },
	[EFA_KEY_RDMA_WRITE] = { .name = "rdma_write",
				 .choices = switch_choices,
				 .help = "RDMA write, with and without immediate" },
	[EFA_KEY_WIDE_WQE] = { .name = "wide_wqe",
			       .choices = switch_choices,
			       .help = "128-byte WQEs: 80 inline bytes, and inline write" },
	[EFA_KEY_UNSOLICITED_WRITE_RECV] = { .name = "unsolicited_write_recv",
					     .choices = switch_choices,
					     .help = "write with immediate that needs no receive" },
	[EFA_KEY_COMP_CNTR] = { .name = "comp_cntr",
				.choices = switch_choices,
				.help = "completion counters" },
	[EFA_KEY_REQ_ID_64] = { .name = "req_id_64",
				.choices = switch_choices,
				.help = "64-bit request ids in send WQEs and CQEs" },
	[EFA_KEY_CQ_EXT_MEM] = { .name = "cq_ext_mem",
				 .choices = switch_choices,
				 .help = "CQs in the program's memory" },
	[EFA_KEY_GBPS] = { .name = "gbps",
			   .choices = gbps_choices,
			   .help = "the rate that the port reports" },
};

enum {
	CAPS_V1 = EFA_CAP_RNR_RETRY | EFA_CAP_CQ_NOTIFICATIONS | EFA_CAP_CQ_WITH_SGID |
		  EFA_CAP_CQ_WITH_EXT_MEM,
	CAPS_V2 = CAPS_V1 | EFA_CAP_RDMA_READ | EFA_CAP_RDMA_WRITE | EFA_CAP_DATA_POLLING_128,
	CAPS_V3 = CAPS_V2 | EFA_CAP_UNSOLICITED_WRITE_RECV,
	CAPS_V4 = CAPS_V3 | EFA_CAP_COMP_CNTR | EFA_CAP_64_BIT_REQ_ID,
};

/* Columns as in struct efa_profile; rows as in generation_choices. */
static const struct efa_profile generations[] = {
	{ 0xefa0, EFA_MAX_SUB_CQS, EFA_WQE_INLINE_NARROW, 100, 4096, CAPS_V1 },
	{ 0xefa1, 1, EFA_WQE_INLINE_NARROW, 100, 4096, CAPS_V2 },
	{ 0xefa2, 1, EFA_WQE_INLINE_NARROW, 200, 4096, CAPS_V3 },
	{ 0xefa3, 1, EFA_WQE_INLINE_WIDE, 400, 2048, CAPS_V4 },
	{ 0xefa4, 1, EFA_WQE_INLINE_WIDE, 800, 2048, CAPS_V4 },
};

/* Has every feature but reports part 0xefa1, since perftest 4.5 and others know no later part. */
static const struct efa_profile default_profile = { 0xefa1, 1,    EFA_WQE_INLINE_WIDE,
						    100,    4096, CAPS_V4 };

static void apply_switch(struct efa_profile *profile, int value, uint32_t cap)
{
	if (value == SWITCH_ON)
		profile->caps |= cap;
	else if (value == SWITCH_OFF)
		profile->caps &= ~cap;
}

struct efa_profile efa_profile_of(const struct nic_config *config)
{
	const int64_t *values = config->key_values;
	int generation = values[EFA_KEY_PROFILE];
	struct efa_profile profile =
		generation == NIC_KEY_UNSET ? default_profile : generations[generation];

	apply_switch(&profile, values[EFA_KEY_RDMA_READ], EFA_CAP_RDMA_READ);
	apply_switch(&profile, values[EFA_KEY_RDMA_WRITE], EFA_CAP_RDMA_WRITE);
	apply_switch(&profile, values[EFA_KEY_UNSOLICITED_WRITE_RECV],
		     EFA_CAP_UNSOLICITED_WRITE_RECV);
	apply_switch(&profile, values[EFA_KEY_COMP_CNTR], EFA_CAP_COMP_CNTR);
	apply_switch(&profile, values[EFA_KEY_REQ_ID_64], EFA_CAP_64_BIT_REQ_ID);
	apply_switch(&profile, values[EFA_KEY_CQ_EXT_MEM], EFA_CAP_CQ_WITH_EXT_MEM);
	if (values[EFA_KEY_GBPS] != NIC_KEY_UNSET)
		profile.gbps = 100 << values[EFA_KEY_GBPS]; /* each choice is twice the last */
	if (!(profile.caps & EFA_CAP_RDMA_WRITE))
		profile.caps &= ~(uint32_t)EFA_CAP_UNSOLICITED_WRITE_RECV;
	if (values[EFA_KEY_WIDE_WQE] != NIC_KEY_UNSET)
		profile.inline_size_ex = values[EFA_KEY_WIDE_WQE] == SWITCH_ON
						 ? EFA_WQE_INLINE_WIDE
						 : EFA_WQE_INLINE_NARROW;
	return profile;
}

uint32_t efa_max_llq_size(const struct efa_profile *profile)
{
	return profile->max_sq_wr * EFA_WQE_SIZE_NARROW;
}

const struct efa_rate *efa_rate_of(const struct efa_profile *profile)
{
	static const struct efa_rate rates[] = {
		{ 1600, 4, 256, "1600 Gb/sec (8X XDR)" }, { 800, 4, 128, "800 Gb/sec (8X NDR)" },
		{ 400, 4, 64, "400 Gb/sec (8X HDR)" },    { 200, 2, 64, "200 Gb/sec (4X HDR)" },
		{ 100, 2, 32, "100 Gb/sec (4X EDR)" },
	};
	size_t row = 0;

	while (row + 1 < ARRAY_SIZE(rates) && profile->gbps < rates[row].gbps)
		row++;
	return &rates[row];
}
