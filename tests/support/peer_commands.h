/* What a test and its peer say to each other. */
#pragma once

#include "adapters/efa/support/requests.h"

struct greeting {
	pid_t pid;
	struct address address;
};

enum order_kind {
	ORDER_AIM,
	ORDER_POST,
	ORDER_POST_BOTH,
	ORDER_RECEIVE,
	ORDER_NEXT_SEND,
	ORDER_NEXT_RECEIVE,
	ORDER_POLL_RECEIVE,
	ORDER_FILL,
	ORDER_COMPARE,
	ORDER_OVERRUN_CQ,
	ORDER_FLOOD,
	ORDER_EXIT_ON_RECEIVE,
};

struct order {
	enum order_kind kind;
	struct request request;
	struct request second;
	struct address target;
};

struct answer {
	bool yes;
	struct ibv_wc wc;
};
