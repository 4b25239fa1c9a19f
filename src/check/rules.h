/* Every rule that the checker knows. docs/debugging.md lists them by name. */
#pragma once

#include <stdbool.h>

enum rule {
	/* Keys */
	RULE_UNKNOWN_KEY,
	RULE_STALE_KEY,
	RULE_WRONG_PD,
	RULE_OUT_OF_RANGE,
	RULE_MISSING_RIGHT,
	RULE_WRONG_QP,
	RULE_PAGE_FAULT,
	/* Buffers */
	RULE_BUFFER_CHANGED,
	RULE_BUFFER_OVERWRITTEN,
	RULE_DEREGISTERED_IN_USE,
	RULE_UNMAPPED_IN_USE,
	RULE_RECEIVES_OVERLAP,
	RULE_INLINE_IGNORED,
	RULE_INLINE_RESPONSE,
	/* Requests that fail locally */
	RULE_BAD_LENGTH,
	RULE_BAD_REQUEST,
	RULE_BAD_AH,
	RULE_BAD_BIND,
	RULE_BAD_INVALIDATION,
	RULE_BAD_ATOMIC,
	/* Requests that a peer refuses */
	RULE_REMOTE_ACCESS,
	RULE_REMOTE_INVALID,
	RULE_RECEIVE_TOO_SHORT,
	RULE_MISSING_AH,
	RULE_FEATURE_MISMATCH,
	RULE_NO_SUCH_QP,
	RULE_NO_RECEIVE,
	RULE_INCOMPLETE,
	RULE_PEER_FAILED,
	RULE_PEER_SILENT,
	RULE_ENDS_DIFFER,
	RULE_FLUSHED,
	RULE_INJECTED,
	/* Queues and objects */
	RULE_CQ_OVERRUN,
	RULE_CQ_TOO_SMALL,
	RULE_NEVER_SIGNALED,
	RULE_UNACKNOWLEDGED_EVENTS,
	RULE_MISSED_COMPLETION,
	RULE_HANG,
	RULE_MEMLOCK,
	RULE_LEAK,
	RULE_REFUSED,
	RULE_COUNT,
};

struct rule_text {
	const char *name;
	bool is_error;
	const char *rule; /* this and the fix are NULL if each finding has its own */
	const char *fix;
};

extern const struct rule_text rule_texts[RULE_COUNT];
