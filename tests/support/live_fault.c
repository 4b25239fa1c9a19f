#include "support/live_fault.h"

#include <stdio.h>

#include "support/child.h"
#include "support/suite.h"

static void run_fault_command(const char *arguments)
{
	char command[256];

	snprintf(command, sizeof(command),
		 "exec \"$VERBSIM\" fault --fabric \"$TEST_DIR/fabric\" %s", arguments);
	assert_int_equal(child_wait(child_run(command)), 0);
}

static void clear_faults(void *nothing)
{
	(void)nothing;
	run_fault_command("clear");
}

void live_fault_give(const char *arguments)
{
	run_fault_command(arguments);
	suite_defer(clear_faults, NULL);
}
