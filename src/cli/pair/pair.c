/*
 * `verbsim pair`. The server and the client each lead a process group, and write through relays.
 * A pair goes through the phases below, each of which may have a deadline.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/children.h"
#include "cli/commands.h"
#include "cli/descendants.h"
#include "cli/environment.h"
#include "cli/pair/commands.h"
#include "cli/pair/relay.h"
#include "cli/run.h"
#include "kernel/ucma/claims.h"
#include "util/clock.h"

#define LOOK_INTERVAL_NS (250 * NS_PER_MS)
/* How long a server that listens only on a port that the system chose has to listen on its own. */
#define OTHER_PORT_WAIT_NS (2 * NS_PER_S)
/* How long one end has to report the other's failure, and then to obey a signal. */
#define GRACE_NS NS_PER_S
#define IDLE_PERIOD_NS (2 * NS_PER_S)
#define IDLE_CPU_NS (IDLE_PERIOD_NS / 50)

enum phase {
	AWAITING_LISTENER,
	RUNNING,
	AWAITING_SERVER, /* the client has succeeded */
	AWAITING_OTHER,  /* one end has failed */
	STOPPING,        /* both have been signalled */
	FINISHED,
};

enum {
	SERVER,
	CLIENT,
	END_COUNT,
	STREAM_COUNT = 2,
};

struct end {
	const char *label;
	const char *name;
	char **command;
	pid_t pid; /* 0 unless it is running */
	struct relay relays[STREAM_COUNT];
};

static struct pair {
	struct run_options options;
	struct inbox *inbox;
	struct end ends[END_COUNT];
	enum phase phase;
	uint64_t deadline_ns;
	uint64_t run_deadline_ns;
	uint64_t started_ns;
	uint64_t other_port_seen_ns; /* 0 until the server listens on some port */
	uint64_t server_cpu_ns;
	bool has_signalled; /* of its own accord, so the ends' statuses no longer count */
	struct outcome outcome;
} the_pair = {
	.ends = { [SERVER] = { "server", "the server",
			       .relays = { { .from = -1 }, { .from = -1 } } },
		  [CLIENT] = { "client", "the client",
			       .relays = { { .from = -1 }, { .from = -1 } } } },
};

static void enter(struct pair *pair, enum phase phase, uint64_t limit_ns)
{
	pair->phase = phase;
	pair->deadline_ns = limit_ns == NEVER_NS ? NEVER_NS : clock_now_ns() + limit_ns;
}

static void signal_ends(const struct pair *pair, int number)
{
	for (const struct end *end = pair->ends; end < pair->ends + END_COUNT; end++)
		if (end->pid)
			kill(-end->pid, number);
}

static void fail(struct pair *pair, int status)
{
	if (!pair->outcome.exit_status)
		pair->outcome.exit_status = status;
}

static void stop(struct pair *pair, int number)
{
	signal_ends(pair, number);
	signal_ends(pair, SIGCONT);
	pair->has_signalled = true;
	enter(pair, STOPPING, GRACE_NS);
}

/* Only the client reads standard input, and not from a terminal, which would stop its group. */
static _Noreturn void become(struct pair *pair, unsigned number, const int outputs[STREAM_COUNT])
{
	struct user_error user_error;

	setpgid(0, 0);
	if (number == SERVER || isatty(STDIN_FILENO))
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(outputs[0], STDOUT_FILENO);
	dup2(outputs[1], STDERR_FILENO);
	if (number && environment_enter_host(&pair->options.config, number, &user_error))
		_exit(fail_with(&user_error));
	children_exec(pair->ends[number].command);
}

static void start(struct pair *pair, unsigned number)
{
	struct end *end = &pair->ends[number];
	const int outputs[] = { relay_open(&end->relays[0], end->label, STDOUT_FILENO),
				relay_open(&end->relays[1], end->label, STDERR_FILENO) };
	int err = MIN_OF(MIN_OF(outputs[0], outputs[1]), 0);
	pid_t pid = err ? -1 : children_fork();

	if (pid == 0)
		become(pair, number, outputs);
	if (err)
		log_warn("cannot start %s: %s%s", end->name, strerror(-err), log_advice(-err));
	for (size_t i = 0; i < STREAM_COUNT; i++)
		if (outputs[i] >= 0)
			close(outputs[i]);
	if (pid > 0) {
		setpgid(pid, pid);
		end->pid = pid;
		return;
	}
	fail(pair, EXIT_OWN_FAILURE);
	stop(pair, SIGTERM);
}

static void start_client(struct pair *pair)
{
	enter(pair, RUNNING, NEVER_NS);
	start(pair, CLIENT);
}

/* /proc shows the sockets that libc's wrappers cannot report, such as those of a Go program. */
static void look_for_listener(struct pair *pair, uint64_t now_ns)
{
	uint64_t limit_ns = pair->options.listen_limit_ns;
	bool is_late = now_ns - pair->started_ns >= limit_ns;

	if (!pair->other_port_seen_ns &&
	    (pair->inbox->server_listens_anywhere || descendants_listen(pair->ends[SERVER].pid)))
		pair->other_port_seen_ns = now_ns;
	if (pair->other_port_seen_ns &&
	    (is_late || now_ns - pair->other_port_seen_ns >= OTHER_PORT_WAIT_NS)) {
		start_client(pair);
	} else if (is_late) {
		log_warn("the server did not listen, by TCP or rdma_cm, within %g s; if it needs "
			 "longer, raise --listen-timeout",
			 (double)limit_ns / NS_PER_S);
		fail(pair, EXIT_OWN_FAILURE);
		stop(pair, SIGTERM);
	} else {
		enter(pair, AWAITING_LISTENER, LOOK_INTERVAL_NS);
	}
}

static bool server_still_listens(const struct pair *pair)
{
	const struct run_config *config = &pair->options.config;

	for (unsigned i = 0; i < config->device_count; i++) {
		struct nic_identity identity = { 0 };

		config->devices[i].model->identify(&config->devices[i], &identity);
		if (claims_have_listener(&config->fabric, &identity.address))
			return true;
	}
	return descendants_listen(pair->ends[SERVER].pid);
}

/* Servers such as qperf's never exit. One that is busy, or no longer listens, is waited for. */
static void look_at_server(struct pair *pair)
{
	uint64_t cpu_ns = descendants_cpu_ns(pair->ends[SERVER].pid);

	if (cpu_ns - pair->server_cpu_ns <= IDLE_CPU_NS && server_still_listens(pair)) {
		log_warn("the client has finished; stopping the server, which is idle and still "
			 "listens");
		stop(pair, SIGTERM);
		return;
	}
	pair->server_cpu_ns = cpu_ns;
	enter(pair, AWAITING_SERVER, IDLE_PERIOD_NS);
}

static void on_deadline(struct pair *pair, uint64_t now_ns)
{
	if (pair->phase == AWAITING_LISTENER)
		look_for_listener(pair, now_ns);
	else if (pair->phase == AWAITING_SERVER)
		look_at_server(pair);
	else if (pair->phase == AWAITING_OTHER)
		stop(pair, SIGTERM);
	else
		pair->phase = FINISHED;
}

static void on_exit_of(struct pair *pair, struct end *end, int wait_status)
{
	int status;

	for (size_t i = 0; i < STREAM_COUNT; i++)
		relay_read(&end->relays[i]);
	end->pid = 0;
	if (pair->has_signalled)
		return;
	inbox_read(pair->inbox);
	status = children_exit_status(end->name, wait_status);
	if (status && !WIFSIGNALED(wait_status))
		log_warn("%s exited with status %d", end->name, status);
	fail(pair, status);
	if (status) {
		enter(pair, AWAITING_OTHER, GRACE_NS);
	} else if (pair->phase == AWAITING_LISTENER && !pair->inbox->server_listens) {
		log_warn("the server exited without listening, by TCP or rdma_cm");
		fail(pair, EXIT_OWN_FAILURE);
	} else if (pair->phase == RUNNING && pair->ends[SERVER].pid) {
		pair->server_cpu_ns = descendants_cpu_ns(pair->ends[SERVER].pid);
		enter(pair, AWAITING_SERVER, IDLE_PERIOD_NS);
	}
}

static void reap(struct pair *pair)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0)
		for (struct end *end = pair->ends; end < pair->ends + END_COUNT; end++)
			if (end->pid == pid)
				on_exit_of(pair, end, status);
}

static void on_signal(struct pair *pair, int number)
{
	if (number == SIGCHLD) {
		reap(pair);
	} else if (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT ||
		   number == SIGPIPE) {
		pair->outcome.was_interrupted |= number == SIGINT;
		fail(pair, EXIT_BY_SIGNAL + number);
		if (pair->phase != STOPPING)
			stop(pair, number == SIGPIPE ? SIGTERM : number);
	} else if (number) {
		signal_ends(pair, number);
		if (is_job_stop(number))
			children_raise_on_self(number);
	}
}

static void time_out(struct pair *pair)
{
	fail(pair, run_time_out(&pair->options));
	pair->phase = FINISHED;
}

static void take_step(struct pair *pair)
{
	struct pollfd fds[END_COUNT * STREAM_COUNT];
	struct signalfd_siginfo signal;

	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		fds[i] =
			(struct pollfd){ pair->ends[i / STREAM_COUNT].relays[i % STREAM_COUNT].from,
					 POLLIN, 0 };
	children_wait(pair->inbox, fds, ARRAY_SIZE(fds),
		      MIN_OF(pair->deadline_ns, pair->run_deadline_ns), &signal);
	for (size_t i = 0; i < ARRAY_SIZE(fds); i++)
		if (fds[i].revents)
			relay_read(&pair->ends[i / STREAM_COUNT].relays[i % STREAM_COUNT]);
	on_signal(pair, (int)signal.ssi_signo);
	if (pair->phase == AWAITING_LISTENER && pair->inbox->server_listens)
		start_client(pair);
	if (!pair->ends[SERVER].pid && !pair->ends[CLIENT].pid)
		pair->phase = FINISHED;
	else if (clock_now_ns() >= pair->run_deadline_ns)
		time_out(pair);
	else if (clock_now_ns() >= pair->deadline_ns)
		on_deadline(pair, clock_now_ns());
}

static struct outcome supervise_pair(const struct run_options *options, struct inbox *inbox)
{
	struct pair *pair = container_of(options, struct pair, options);

	pair->inbox = inbox;
	pair->started_ns = clock_now_ns();
	pair->run_deadline_ns = run_deadline_ns(options);
	enter(pair, AWAITING_LISTENER, LOOK_INTERVAL_NS);
	start(pair, SERVER);
	if (!pair->ends[SERVER].pid)
		return pair->outcome;
	while (pair->phase != FINISHED)
		take_step(pair);
	descendants_kill_all();
	for (size_t i = 0; i < (size_t)END_COUNT * STREAM_COUNT; i++)
		relay_close(&pair->ends[i / STREAM_COUNT].relays[i % STREAM_COUNT]);
	return pair->outcome;
}

int command_pair(char *const *arguments)
{
	struct pair_commands commands;
	int status;

	if (!run_read_arguments(arguments, &pair_command, &the_pair.options, &status))
		return status;
	status = pair_commands_make(&the_pair.options, &commands);
	if (status)
		return status;
	the_pair.ends[SERVER].command = commands.server;
	the_pair.ends[CLIENT].command = commands.client;
	the_pair.options.config.is_pair = true;
	return run_on_fabric(&the_pair.options, supervise_pair);
}
