/* The adapter under test, which TEST_MODEL names, and the limits that it reports. */
#pragma once

#include "queues.h"
#include "support/suite.h"

struct adapter {
	const struct qp_kind *kind;
	struct ibv_context *context; /* closed when the test ends */
	struct ibv_device_attr limits;
};

struct adapter adapter_open(void);
bool adapter_is(const char *model);
