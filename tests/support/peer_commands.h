/* What a test and its peer say to each other. */
#pragma once

#include "support/fixture.h"

struct hello {
	pid_t pid;
	struct address address;
};

enum command_kind {
	COMMAND_AIM,
	COMMAND_POST,
	COMMAND_POST_BOTH,
	COMMAND_RECEIVE,
	COMMAND_NEXT_SEND,
	COMMAND_NEXT_RECEIVE,
	COMMAND_POLL_RECEIVE,
	COMMAND_FILL,
	COMMAND_COMPARE,
	COMMAND_OVERRUN_CQ,
	COMMAND_FLOOD,
	COMMAND_EXIT_ON_RECEIVE,
};

struct command {
	enum command_kind kind;
	struct request request;
	struct request second;
	struct address target;
};

struct reply {
	bool yes;
	struct ibv_wc wc;
};
