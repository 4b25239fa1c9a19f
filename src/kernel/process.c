#include "kernel/process.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/check.h"
#include "engine/engine.h"
#include "kernel/adapter.h"
#include "kernel/audit.h"
#include "kernel/cm/device.h"
#include "kernel/cm/ucma.h"
#include "kernel/descriptor.h"
#include "kernel/object.h"
#include "util/log.h"

static _Atomic pid_t owner;

/* The devices stay with the parent. Their memory is abandoned, since freeing it would use them. */
static void start_afresh_in_child(void)
{
	owner = getpid();
	files_orphan_all();
	objects_forget_all();
	pins_forget_all();
	check_forget_all();
	ucma_forget_all();
	adapters_forget_all();
	engine_reset_in_child();
}

static void enrol(void)
{
	owner = getpid();
	if (pthread_atfork(engine_enter, engine_leave, start_afresh_in_child))
		log_warn("out of memory: children of this process will not find the adapters");
}

void process_enrol(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, enrol);
}

bool process_owns_files(void)
{
	return owner && owner == getpid();
}

static void end_connections(int status, void *unused)
{
	(void)status;
	(void)unused;
	if (process_owns_files())
		engine_run_at_exit(cm_devices_say_farewell);
}

static void take_leave(void)
{
	engine_say_farewell();
	audit_exit();
	/* Other libraries' destructors follow ours, and may still use their connections. */
	if (cm_devices && cm_devices->config->fabric->link == FABRIC_LINK_UDP)
		(void)on_exit(end_connections, NULL);
}

void process_prepare_exit(void)
{
	if (process_owns_files())
		engine_run_at_exit(take_leave);
}
