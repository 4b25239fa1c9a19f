/* An adapter that accepts everything, keeps count, and raises whatever event a test asks for. */
#pragma once

#include "nic/core/driver.h"
#include "support/process_usage.h"
#include "support/suite.h"

#define RUN_ON_MOCK(tests) cmocka_run_group_tests(tests, mock_install, NULL)

enum {
	MOCK_DRIVER_ID = 77,
	MOCK_MAX_QP = 99,
	MOCK_PORT_SPEED = 1000,
	MOCK_MR_METHOD = 0x1000, /* gives the MR's length as a 16-bit attribute */
	MOCK_MR_LENGTH_ATTR = 0x1001,
};

extern struct mock {
	int open_adapters;
	int live_objects;
	int doorbells;
	int next_error;                /* with which the next creation fails */
	struct nic_listener *listener; /* of the newest CQ or QP */
} mock;

int mock_install(void **state);

/* A new descriptor of the adapter's device node. */
int mock_open(void);

void mock_complete(struct nic_listener *listener);
void mock_raise(struct nic_listener *listener, enum ibv_event_type event);
