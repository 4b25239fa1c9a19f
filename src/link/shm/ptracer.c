#include "link/shm/ptracer.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "rundir/messages.h"
#include "util/system_call.h"

/* A pid, since a forked child does not inherit its parent's choice. */
static _Atomic pid_t has_chosen;

void ptracer_admit_run(const struct fabric_config *fabric)
{
	pid_t command = fabric->single_copy ? run_messages_command(fabric) : 0;

	/* Not prctl(), whose wrapper would take this for the program's choice. */
	if (command > 0 && has_chosen != getpid())
		system_call_with(SYS_prctl,
				 (long[SYSTEM_CALL_ARGUMENTS]){ PR_SET_PTRACER, command });
}

void ptracer_note_choice(void)
{
	has_chosen = getpid();
}
