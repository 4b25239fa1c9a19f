/* How a case is defined, and what the cases share. */
#pragma once

#include <netinet/in.h>

#include "support/fixture.h"

/* A case runs once for each of its variants that the adapter has. END() and PAIR() make that type
 * of QP. */
enum variant {
	ON_RC = 1 << 0,
	ON_UC = 1 << 1,
	ON_UD = 1 << 2,
	ON_FAULTY_RC = 1 << 3, /* packets are lost, duplicated and reordered */
	ON_EVERY_TYPE = ON_RC | ON_UC | ON_UD,
};

/* The one for which cases are being selected. */
extern enum variant selected_variant;

/* The condition is on the adapter's traits (support/traits.h). */
#define CASE(name, variants) CASE_IF(true, name, variants)
#define CASE_IF(condition, name, variants)                                                         \
	TEST_CASE_IF((selected_variant & (variants)) && (condition), name)

/* The same address, but on a host that the fabric does not have. */
static inline struct address on_absent_host(struct address address)
{
	address.gid.raw[15] = 99;
	address.lid = address.lid ? 99 : 0;
	return address;
}

static inline uint32_t mtu_bytes(enum ibv_mtu mtu)
{
	return UINT32_C(128) << mtu;
}

/* A PSN as ibv_query_qp() shows it, once it has counted this far. */
static inline uint32_t wrapped_psn(uint32_t count)
{
	return adapter_does(USES_31_BIT_PSNS) ? count : count & 0xffffff;
}

/* The wc_flags that every successful receive on RC or UC has. */
static inline unsigned connected_receive_flags(void)
{
	return adapter_does(FLAGS_EVERY_GRH) ? IBV_WC_GRH : 0;
}

/* Checks nothing on an adapter that cannot be asked. */
static inline void assert_state_if_known(const struct end *end, enum ibv_qp_state state)
{
	if (adapter_has(HAS_QUERY_QP))
		assert_int_equal(end_state(end), state);
}

static inline void assert_granted(uint32_t granted, uint32_t asked)
{
	assert_in_range(granted, asked, adapter_does(GRANTS_EXACT_SIZES) ? asked : UINT32_MAX);
}

static inline void expect_timeout(const struct end *end, uint64_t id)
{
	expect_failure(end->send_cq, id, IBV_WC_RETRY_EXC_ERR,
		       traits()->vendor_errors[IBV_WC_RETRY_EXC_ERR]);
}

/* For an IPv4 GID, an IPv4 header stands in for the GRH, and ends where the GID would. */
static inline void assert_grh_is_for(const uint8_t *grh, const union ibv_gid *gid)
{
	size_t size = IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)gid) ? 4 : sizeof(*gid);

	assert_memory_equal(grh + GRH_SIZE - size, gid->raw + sizeof(*gid) - size, size);
}
