#include "support/traits.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

#include "util/bits.h"

static const struct adapter_traits adapters[] = {
	{
		.model = "roce",
		.features = HAS_RC | HAS_UC | HAS_UD | HAS_SRQ | HAS_SRQ_RESIZE | HAS_CQ_RESIZE | HAS_MULTICAST | HAS_ATOMICS | HAS_SEND_WITH_INV | HAS_INLINE_DATA | HAS_QUERY_QP | HAS_SQD | HAS_SOLICITED_EVENTS | HAS_QP_EVENTS | HAS_CQ_OVERRUN_EVENTS | HAS_PORT_EVENTS | HAS_RDMA_CM | HAS_IP_GIDS | HAS_WINDOWS | HAS_DMA_BUFS,
		.quirks = FAILS_OPCODES_LATE | CHECKS_ATOMICS_ON_POSTING | FLAGS_EVERY_GRH | ROUNDS_READ_DEPTHS | GIVES_SRQS_AN_SGE | ATTACHES_IN_RESET,
		.short_receive_at_requester = IBV_WC_REM_INV_REQ_ERR,
		.short_receive_at_responder = IBV_WC_LOC_LEN_ERR,
		.phys_state_when_down = 3,
	},
	{
		.model = "efa",
		.features = HAS_UD | HAS_INLINE_DATA | HAS_QUERY_QP | HAS_DMA_BUFS,
		.quirks = SURVIVES_ERRORS | OMITS_GRH | SENDS_DATAGRAMS_BEYOND_MTU | SENDS_EVERY_QKEY_AS_GIVEN,
		.vendor_errors = {
			[IBV_WC_LOC_LEN_ERR] = 6,
			[IBV_WC_LOC_QP_OP_ERR] = 4,
			[IBV_WC_LOC_PROT_ERR] = 5,
			[IBV_WC_BAD_RESP_ERR] = 12,
			[IBV_WC_REM_INV_REQ_ERR] = 11,
			[IBV_WC_REM_ACCESS_ERR] = 7,
			[IBV_WC_REM_OP_ERR] = 14,
			[IBV_WC_RNR_RETRY_EXC_ERR] = 10,
			[IBV_WC_REM_INV_RD_REQ_ERR] = 9,
			[IBV_WC_REM_ABORT_ERR] = 8,
			[IBV_WC_RESP_TIMEOUT_ERR] = 13,
		},
	},
	{
		.model = "mana",
		.features = HAS_RC | HAS_UC | HAS_PORT_EVENTS | HAS_RDMA_CM | HAS_IP_GIDS | HAS_DMA_BUFS,
		.quirks = REFUSES_POSTS_IN_ERROR | IGNORES_MAX_SGE | OMITS_READ_LENGTH | NOTIFIES_OF_OLD_COMPLETIONS | FAILS_QPS_ON_FATAL_ERROR,
		.short_receive_at_requester = IBV_WC_REM_OP_ERR,
		.short_receive_at_responder = IBV_WC_LOC_LEN_ERR,
		.phys_state_when_down = 3,
		.vendor_errors = {
			[IBV_WC_LOC_LEN_ERR] = 0x10f,
			[IBV_WC_LOC_QP_OP_ERR] = 0x211,
			[IBV_WC_LOC_PROT_ERR] = 0x208,
			[IBV_WC_REM_INV_REQ_ERR] = 0x003,
			[IBV_WC_REM_ACCESS_ERR] = 0x162,
			[IBV_WC_REM_OP_ERR] = 0x163,
			[IBV_WC_RETRY_EXC_ERR] = 0x1c6,
			[IBV_WC_RNR_RETRY_EXC_ERR] = 0x164,
		},
	},
	{
		.model = "hfi1",
		.features = HAS_RC | HAS_UC | HAS_UD | HAS_SRQ | HAS_SRQ_RESIZE | HAS_CQ_RESIZE | HAS_MULTICAST | HAS_ATOMICS | HAS_SEND_WITH_INV | HAS_QUERY_QP | HAS_SQD | HAS_SOLICITED_EVENTS | HAS_QP_EVENTS | HAS_CQ_OVERRUN_EVENTS | HAS_PORT_EVENTS | HAS_RDMA_CM | HAS_LIDS,
		.quirks = CHECKS_ON_POSTING | DROPS_LONG_MESSAGES | GRANTS_EXACT_SIZES | USES_31_BIT_PSNS | NAMES_CONNECTED_SENDER | IGNORES_DEST_READ_DEPTH | CHECKS_WHOLE_RECEIVES,
		.short_receive_at_requester = IBV_WC_REM_INV_REQ_ERR,
		.short_receive_at_responder = IBV_WC_LOC_QP_OP_ERR,
		.phys_state_when_down = 2,
	},
	/* Linux's Soft-RoCE, as far as conformance/process needs it. */
	{
		.model = "rxe",
		.features = HAS_RC | HAS_UD | HAS_ATOMICS | HAS_IP_GIDS,
	},
};

const struct adapter_traits *traits_of(const char *model)
{
	for (size_t i = 0; i < ARRAY_SIZE(adapters); i++)
		if (strcmp(model, adapters[i].model) == 0)
			return &adapters[i];
	errx(EXIT_FAILURE, "tests/support/traits.c has no row for the model '%s'", model);
}

const struct adapter_traits *traits(void)
{
	const char *model = getenv("TEST_MODEL");

	if (!model)
		errx(EXIT_FAILURE, "run this program through tests/support/with-provider");
	return traits_of(model);
}

bool adapter_is(const char *model)
{
	return strcmp(traits()->model, model) == 0;
}
