#include "kernel/process.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/check.h"
#include "engine/engine.h"
#include "engine/signals.h"
#include "kernel/adapter.h"
#include "kernel/audit.h"
#include "kernel/descriptor.h"
#include "kernel/ucma/device.h"
#include "kernel/ucma/ucma.h"
#include "kernel/uverbs/object.h"
#include "util/log.h"

static _Atomic pid_t owner;

/* The QPs stay with the parent (kernel/uverbs/fork.h). Their memory is abandoned, since freeing it
 * would use them. */
static void start_afresh_in_child(void)
{
	owner = getpid();
	pins_forget_all();
	files_orphan_all();
	objects_forget_orphans();
	check_forget_all();
	ucma_forget_all();
	/* The engine needs the ports as they were. */
	signals_hold();
	engine_reset_in_child();
	adapters_reset_in_child();
	signals_release();
}

/* The ACK would otherwise be lost with a parent that daemon() ends. */
static void prepare_fork(void)
{
	engine_enter();
	engine_send_held_acks();
}

/* Setting a handler again takes it through preload/signals.c. */
static void intercept_signal_handlers(void)
{
	int saved_errno = errno;
	struct sigaction action;

	for (int number = 1; number < NSIG; number++)
		if (!sigaction(number, NULL, &action) && action.sa_handler != SIG_DFL &&
		    action.sa_handler != SIG_IGN)
			sigaction(number, &action, NULL);
	errno = saved_errno;
}

static void enrol(void)
{
	owner = getpid();
	intercept_signal_handlers();
	(void)at_quick_exit(process_end_abruptly);
	if (pthread_atfork(prepare_fork, engine_leave, start_afresh_in_child))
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
		engine_run_at_exit(cm_devices_disconnect_at_exit);
}

/* A local peer sees the process go. */
static bool has_remote_connections(void)
{
	return cm_devices && cm_devices->config->fabric->link == FABRIC_LINK_UDP;
}

static void take_leave(void)
{
	engine_linger(PORT_EXIT_ORDERLY);
	audit_exit();
	/* Other libraries' destructors follow ours, and may still use their connections. */
	if (has_remote_connections())
		(void)on_exit(end_connections, NULL);
}

void process_prepare_exit(void)
{
	if (process_owns_files())
		engine_run_at_exit(take_leave);
}

static void repeat_acks(void)
{
	engine_linger(PORT_EXIT_ABRUPT);
}

void process_repeat_acks(void)
{
	if (process_owns_files())
		engine_run_at_exit(repeat_acks);
}

static void end_abruptly(void)
{
	repeat_acks();
	/* That allocates, and a signal handler may have interrupted malloc(). */
	if (has_remote_connections() && !thread_signals.handlers_running)
		cm_devices_disconnect_at_exit();
}

void process_end_abruptly(void)
{
	if (process_owns_files())
		engine_run_at_exit(end_abruptly);
}
