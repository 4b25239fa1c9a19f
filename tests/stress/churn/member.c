/*
 * Usage: churn_member RUN HOST SEED
 *
 * One program of a churn. The first runs are survivors, which take calls on several threads and
 * call each other until all is over. The rest are visitors, which make a few calls on one thread.
 */
#include <errno.h>
#include <execinfo.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pair/must.h"
#include "session.h"
#include "support/traits.h"
#include "util/bits.h"

#define IDLE_NS (10 * NS_PER_MS)
#define LONGEST_LINGER_NS (100 * NS_PER_MS)

enum {
	ANSWERING_THREADS = 4,
	MOST_VISITS = 6,
	MMAP_THRESHOLD = 128 << 10,
};

static struct member self;
static int listener;
static _Atomic unsigned busy_threads;

/* NOLINTBEGIN(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp): there is nothing to lose */
static void on_any_exit(int status, void *unused)
{
	(void)unused;
	if (!status)
		return;
	session_describe();
	board->has_failed = true;
}

/* The process that would report this exit may be killed first. */
static void on_crash(int number)
{
	void *frames[32];

	psignal(number, "churn_member");
	backtrace_symbols_fd(frames, backtrace(frames, ARRAY_SIZE(frames)), STDERR_FILENO);
	on_any_exit(EXIT_FAILURE, NULL);
	_exit(EXIT_FAILURE);
}
/* NOLINTEND(bugprone-signal-handler,cert-sig30-c,cert-msc54-cpp) */

static int open_socket(unsigned survivor, struct sockaddr_un *name)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);

	if (fd < 0)
		err(EXIT_FAILURE, "socket");
	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	snprintf(name->sun_path, sizeof(name->sun_path), "survivor.%u", survivor);
	return fd;
}

static void call_a_survivor(struct random *random)
{
	struct sockaddr_un name;
	int fd = open_socket((unsigned)random_below(random, SURVIVOR_COUNT), &name);

	if (connect(fd, (struct sockaddr *)&name, sizeof(name)))
		err(EXIT_FAILURE, "cannot call %s", name.sun_path);
	session_run(&self, fd, true, random_next(random));
}

static void close_device(void)
{
	if (ibv_close_device(self.context))
		err(EXIT_FAILURE, "ibv_close_device");
	self.context = NULL;
}

static void visit(struct random *random)
{
	for (uint64_t visits = 1 + random_below(random, MOST_VISITS); visits && !board->pause;
	     visits--) {
		if (!self.context)
			self.context = endpoint_open_device(self.kind);
		call_a_survivor(random);
		if (random_chance(random, 0.5))
			close_device();
	}
	if (random_chance(random, 0.8))
		while (wait(NULL) > 0)
			continue;
}

/* The child has copies of all that is in flight, and must disturb none of it. */
static void fork_child(struct random *parents)
{
	struct random random = { random_next(parents) };
	pid_t child = fork();

	if (child < 0)
		err(EXIT_FAILURE, "fork");
	if (child) {
		board->tallies[TALLY_FORKS]++;
		return;
	}
	switch (random_below(&random, 4)) {
	case 0:
		nap(random_below(&random, LONGEST_LINGER_NS));
		_exit(EXIT_SUCCESS);
	case 1:
		exit(EXIT_SUCCESS);
	case 2:
		execlp("true", "true", NULL);
		err(EXIT_FAILURE, "true");
	default:
		self.fork = NULL;
		self.may_use_cm = false; /* librdmacm would go on with its parent's context */
		board->survivors_offspring += !self.is_mortal;
		self.context = endpoint_open_device(self.kind);
		call_a_survivor(&random);
		close_device();
		exit(EXIT_SUCCESS);
	}
}

static void *answer_calls(void *seed)
{
	struct random random = *(struct random *)seed;

	for (;;) {
		int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (fd < 0 && errno == EINVAL)
			return NULL;
		if (fd < 0)
			err(EXIT_FAILURE, "accept");
		busy_threads++;
		session_run(&self, fd, false, random_next(&random));
		busy_threads--;
	}
}

static void *make_calls(void *seed)
{
	struct random random = *(struct random *)seed;

	while (!board->is_over) {
		busy_threads++;
		if (!board->pause)
			call_a_survivor(&random);
		busy_threads--;
		nap(random_below(&random, 2 * IDLE_NS));
	}
	return NULL;
}

static bool has_children(void)
{
	pid_t child;

	while ((child = waitpid(-1, NULL, WNOHANG)) > 0)
		continue;
	return child == 0;
}

static void keep_watch(struct board_survivor *survivor)
{
	struct pollfd supervisor = { .fd = watch_process(board->supervisor), .events = POLLIN };

	survivor->pid = getpid();
	while (!board->is_over) {
		unsigned pause_number = board->pause;
		bool is_idle = !busy_threads;

		if (!has_children() && is_idle && pause_number) {
			struct mallinfo2 heap = mallinfo2();

			survivor->heap_bytes = heap.uordblks + heap.hblkhd;
			survivor->idle_in_pause = pause_number;
		}
		if (supervisor.fd < 0 || poll(&supervisor, 1, IDLE_NS / NS_PER_MS) > 0)
			errx(EXIT_FAILURE, "the supervisor has gone");
	}
}

static void survive(struct random *random)
{
	struct random seeds[1 + ANSWERING_THREADS];
	pthread_t threads[ARRAY_SIZE(seeds)];
	struct sockaddr_un name;
	struct endpoint anchor;

	/* Left to itself, malloc grows new arenas and keeps large blocks, which would hide a leak.
	 */
	mallopt(M_ARENA_MAX, 1);
	mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
	/*
	 * Without a QP the process would leave the fabric, which would free whatever it had leaked.
	 */
	endpoint_open(&anchor, self.kind, 1, PLAN_PAGE_BYTES);
	self.context = anchor.context;
	if (self.may_use_cm)
		cm_warm_up(self.host);
	listener = open_socket(self.run, &name);
	if (bind(listener, (struct sockaddr *)&name, sizeof(name)) || listen(listener, SOMAXCONN))
		err(EXIT_FAILURE, "cannot listen at %s", name.sun_path);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++) {
		seeds[i].state = random_next(random);
		must_succeed(
			pthread_create(&threads[i], NULL, i ? answer_calls : make_calls, &seeds[i]),
			"pthread_create");
	}
	keep_watch(&board->survivors[self.run]);
	shutdown(listener, SHUT_RDWR);
	for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
		pthread_join(threads[i], NULL);
	endpoint_close(&anchor);
}

int main(int argc, char **argv)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGPIPE };
	struct random random;

	if (argc != 4)
		errx(EXIT_FAILURE, "usage: churn_member RUN HOST SEED");
	board_map();
	on_exit(on_any_exit, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(crashes); i++)
		signal(crashes[i], on_crash);
	self = (struct member){
		.kind = qp_kind_find(board->model),
		.run = (unsigned)strtoul(argv[1], NULL, 0),
		.host = (unsigned)strtoul(argv[2], NULL, 0),
		.may_use_cm = traits_of(board->model)->features & HAS_RDMA_CM,
		.fork = fork_child,
	};
	random.state = strtoull(argv[3], NULL, 0);
	self.is_mortal = self.run >= SURVIVOR_COUNT;
	if (self.is_mortal)
		visit(&random);
	else
		survive(&random);
	return EXIT_SUCCESS;
}
