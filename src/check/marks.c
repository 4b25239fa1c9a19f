#include "check/marks.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/caller_state.h"
#include "util/log.h"

#define MARK_FORMAT "runs/%s/check.%s"

static const struct fabric_config *fabric;

void marks_place(const struct fabric_config *run_fabric)
{
	fabric = run_fabric;
}

/*
 * A mark is a directory, because making one needs no descriptor and the program may have none left.
 */
void mark_make(const char *name)
{
	struct caller_state caller = caller_state_save();
	int err = state_make(fabric, S_IFDIR, MARK_FORMAT, fabric->run_name, name);

	if (err && err != -EEXIST)
		log_warn("cannot tell the run of a finding, so its status may miss it: %s",
			 strerror(-err));
	caller_state_restore(caller);
}

bool mark_exists(const char *name)
{
	struct caller_state caller = caller_state_save();
	bool exists = state_has(fabric, MARK_FORMAT, fabric->run_name, name);

	caller_state_restore(caller);
	return exists;
}
