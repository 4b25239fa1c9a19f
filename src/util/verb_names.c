#include "util/verb_names.h"

#include <infiniband/verbs.h>
#include <stdio.h>

#include "util/bits.h"

#define NAME_AT(names, index)                                                                      \
	((index) < ARRAY_SIZE(names) && (names)[index] ? (names)[index] : "unknown")

const char *qp_type_name(unsigned type)
{
	static const char *const names[] = {
		[IBV_QPT_RC] = "RC",
		[IBV_QPT_UC] = "UC",
		[IBV_QPT_UD] = "UD",
		[IBV_QPT_RAW_PACKET] = "RAW_PACKET",
		[IBV_QPT_XRC_SEND] = "XRC_SEND",
		[IBV_QPT_XRC_RECV] = "XRC_RECV",
	};

	return type == IBV_QPT_DRIVER ? "SRD" : NAME_AT(names, type);
}

const char *qp_state_name(unsigned state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return NAME_AT(names, state);
}

const char *wc_status_name(unsigned status)
{
	static const char *const names[] = {
		"SUCCESS",          "LOC_LEN_ERR",       "LOC_QP_OP_ERR",     "LOC_EEC_OP_ERR",
		"LOC_PROT_ERR",     "WR_FLUSH_ERR",      "MW_BIND_ERR",       "BAD_RESP_ERR",
		"LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",   "REM_ACCESS_ERR",    "REM_OP_ERR",
		"RETRY_EXC_ERR",    "RNR_RETRY_EXC_ERR", "LOC_RDD_VIOL_ERR",  "REM_INV_RD_REQ_ERR",
		"REM_ABORT_ERR",    "INV_EECN_ERR",      "INV_EEC_STATE_ERR", "FATAL_ERR",
		"RESP_TIMEOUT_ERR", "GENERAL_ERR",
	};

	return NAME_AT(names, status);
}

/* `names` are by bit number. */
static struct flag_names join(uint32_t flags, const char *const *names, unsigned count)
{
	struct flag_names joined = { "0" };
	size_t used = 0;

	for (unsigned bit = 0; bit < count && used < sizeof(joined.text); bit++) {
		if (!(flags >> bit & 1) || !names[bit])
			continue;
		used += snprintf(joined.text + used, sizeof(joined.text) - used, "%s%s",
				 used ? "|" : "", names[bit]);
		flags &= ~(1U << bit);
	}
	if (flags && used < sizeof(joined.text))
		(void)snprintf(joined.text + used, sizeof(joined.text) - used, "%s%#x",
			       used ? "|" : "", flags);
	return joined;
}

struct flag_names access_names(uint32_t access)
{
	static const char *const names[] = {
		"LOCAL_WRITE",
		"REMOTE_WRITE",
		"REMOTE_READ",
		"REMOTE_ATOMIC",
		"MW_BIND",
		"ZERO_BASED",
		"ON_DEMAND",
		"HUGETLB",
		"FLUSH_GLOBAL",
		"FLUSH_PERSISTENT",
		[20] = "RELAXED_ORDERING",
	};

	return join(access, names, ARRAY_SIZE(names));
}

struct flag_names qp_attribute_names(uint32_t mask)
{
	static const char *const names[] = {
		"STATE",
		"CUR_STATE",
		"EN_SQD_ASYNC_NOTIFY",
		"ACCESS_FLAGS",
		"PKEY_INDEX",
		"PORT",
		"QKEY",
		"AV",
		"PATH_MTU",
		"TIMEOUT",
		"RETRY_CNT",
		"RNR_RETRY",
		"RQ_PSN",
		"MAX_QP_RD_ATOMIC",
		"ALT_PATH",
		"MIN_RNR_TIMER",
		"SQ_PSN",
		"MAX_DEST_RD_ATOMIC",
		"PATH_MIG_STATE",
		"CAP",
		"DEST_QPN",
		[25] = "RATE_LIMIT",
	};

	return join(mask, names, ARRAY_SIZE(names));
}
