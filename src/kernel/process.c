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

/*
 * The QPs stay with the parent (kernel/uverbs/fork.h). The child leaks its copy of their memory,
 * since destroying them would act on the parent's QPs.
 */
static void start_afresh_in_child(void)
{
	owner = getpid();
	pins_forget_all();
	files_orphan_all();
	objects_forget_orphans();
	check_forget_all();
	ucma_forget_all();
	/* The engine is reset before the adapters, because it needs their ports intact. */
	signals_hold();
	engine_reset_in_child();
	adapters_reset_in_child();
	signals_release();
}

/*
 * Sends any delayed ACKs before fork(). They would be lost if the parent then exits, as in
 * daemon().
 */
static void prepare_fork(void)
{
	engine_enter();
	engine_send_held_acks();
}

/* Reinstalls each existing signal handler, so that preload/signals.c wraps it. */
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

static void install_hooks(void)
{
	owner = getpid();
	intercept_signal_handlers();
	(void)at_quick_exit(process_end_abruptly);
	if (pthread_atfork(prepare_fork, engine_leave, start_afresh_in_child))
		log_warn("out of memory: children of this process will not find the adapters");
}

void process_install_hooks(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install_hooks);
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

/* Only remote peers need a disconnect at exit: a local peer notices that the process has gone. */
static bool has_remote_connections(void)
{
	return cm_devices && cm_devices->config->fabric->link == FABRIC_LINK_UDP;
}

static void linger_and_audit(void)
{
	engine_linger(PORT_EXIT_ORDERLY);
	audit_exit();
	/*
	 * Disconnect later: other libraries' destructors run after ours, and may use connections.
	 */
	if (has_remote_connections())
		(void)on_exit(end_connections, NULL);
}

void process_prepare_exit(void)
{
	if (process_owns_files())
		engine_run_at_exit(linger_and_audit);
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
	/* Disconnecting allocates, and a signal handler may have interrupted malloc(). */
	if (has_remote_connections() && !thread_signals.handlers_running)
		cm_devices_disconnect_at_exit();
}

void process_end_abruptly(void)
{
	if (process_owns_files())
		engine_run_at_exit(end_abruptly);
}
