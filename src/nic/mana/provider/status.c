#include "nic/mana/provider/status.h"

#include "nic/mana/rings.h"
#include "util/bits.h"

enum {
	CODES_PER_STATUS = 16
};

/* Each list ends at its first 0. The codes without a name come only from real hardware. */
static const struct {
	enum ibv_wc_status status;
	uint16_t codes[CODES_PER_STATUS];
} statuses[] = {
	{ IBV_WC_WR_FLUSH_ERR, { MANA_ERROR_FLUSHED, MANA_ERROR_DISABLED } },
	{ IBV_WC_RETRY_EXC_ERR, { MANA_ERROR_RETRIES } },
	{ IBV_WC_RNR_RETRY_EXC_ERR, { MANA_ERROR_RNR_RETRIES } },
	{ IBV_WC_LOC_LEN_ERR,
	  { MANA_ERROR_PACKET_LENGTH, MANA_ERROR_RECV_TOO_SHORT, MANA_ERROR_READ_LENGTH } },
	{ IBV_WC_LOC_QP_OP_ERR,
	  { MANA_ERROR_RECV_MALFORMED, MANA_ERROR_SEND_WQE_SIZE, MANA_ERROR_SEND_WQE_FIELD,
	    MANA_ERROR_SEND_WQE_TYPE, MANA_ERROR_SEND_LENGTH, MANA_ERROR_SEND_MTU, 0x201, 0x205,
	    0x209, 0x20a, 0x20b } },
	{ IBV_WC_LOC_PROT_ERR,
	  { MANA_ERROR_RECV_KEY_UNKNOWN, MANA_ERROR_RECV_KEY_RANGE, MANA_ERROR_SEND_KEY_RIGHTS,
	    MANA_ERROR_SEND_KEY_RANGE, MANA_ERROR_SEND_KEY_UNKNOWN, 0x202, 0x203, 0x204, 0x220,
	    0x221, 0x222, 0x223, 0x224, 0x225, 0x226, 0x227 } },
	{ IBV_WC_LOC_ACCESS_ERR, { MANA_ERROR_RECV_KEY_RIGHTS, 0x10b } },
	{ IBV_WC_REM_INV_REQ_ERR, { MANA_ERROR_BAD_REQUEST } },
	{ IBV_WC_REM_ACCESS_ERR,
	  { MANA_ERROR_RKEY_UNKNOWN, MANA_ERROR_RKEY_RIGHTS, MANA_ERROR_RKEY_RANGE,
	    MANA_ERROR_NAK_ACCESS } },
	{ IBV_WC_REM_OP_ERR, { MANA_ERROR_NAK_INVALID_REQUEST, MANA_ERROR_NAK_OPERATION } },
	{ IBV_WC_FATAL_ERR,
	  { 0x108, 0x10a, 0x10c, 0x111, 0x145, 0x185, 0x1c5, 0x212, 0x213, 0x214, 0x218 } },
};

enum ibv_wc_status mana_status_of(uint32_t vendor_error)
{
	if (vendor_error == MANA_ERROR_NONE)
		return IBV_WC_SUCCESS;
	for (size_t row = 0; row < ARRAY_SIZE(statuses); row++)
		for (size_t i = 0; i < CODES_PER_STATUS; i++)
			if (statuses[row].codes[i] == vendor_error)
				return statuses[row].status;
	return IBV_WC_GENERAL_ERR;
}
