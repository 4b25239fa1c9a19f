#include "pair/pair.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "pair/must.h"

static cpu_set_t allowed_cores(void)
{
	cpu_set_t cores;

	if (sched_getaffinity(0, sizeof(cores), &cores))
		CPU_ZERO(&cores);
	return cores;
}

void pair_init(struct pair *pair, bool leads, int downstream, int upstream)
{
	cpu_set_t cores = allowed_cores();

	*pair = (struct pair){
		.leads = leads,
		.shares_core = CPU_COUNT(&cores) == 1,
		.from_peer = leads ? upstream : downstream,
		.to_peer = leads ? downstream : upstream,
	};
	signal(SIGPIPE, SIG_IGN);
}

void pair_fork(struct pair *pair)
{
	int downstream[2];
	int upstream[2];

	if (pipe2(downstream, O_CLOEXEC) || pipe2(upstream, O_CLOEXEC))
		err(EXIT_FAILURE, "pipe");
	fflush(NULL);
	pid_t child = fork();
	if (child < 0)
		err(EXIT_FAILURE, "fork");

	bool leads = child != 0;
	pair_init(pair, leads, downstream[leads], upstream[!leads]);
	pair->child = child;
	close(downstream[!leads]);
	close(upstream[leads]);
}

void pair_pin(struct pair *pair)
{
	cpu_set_t cores = allowed_cores();
	int to_skip = pair->leads ? 0 : 1;

	if (CPU_COUNT(&cores) < 2)
		return;
	int core = 0;
	while (!CPU_ISSET(core, &cores) || to_skip--)
		core++;
	CPU_ZERO(&cores);
	CPU_SET(core, &cores);
	if (sched_setaffinity(0, sizeof(cores), &cores))
		pair->shares_core = true;
}

/* A pipe moves up to PIPE_BUF bytes in one piece, so a short count means that the peer has gone. */
void pair_swap(const struct pair *pair, const void *mine, void *theirs, size_t size)
{
	if (write(pair->to_peer, mine, size) != (ssize_t)size ||
	    read(pair->from_peer, theirs, size) != (ssize_t)size)
		errx(EXIT_FAILURE, "the other process has gone");
}

void pair_sync(const struct pair *pair)
{
	char token = 0;

	pair_swap(pair, &token, &token, sizeof(token));
}

bool pair_is_broken(const struct pair *pair)
{
	struct pollfd channel = { .fd = pair->from_peer };

	return poll(&channel, 1, 0) > 0;
}

int pair_finish(const struct pair *pair)
{
	int status = 0;

	close(pair->from_peer);
	close(pair->to_peer);
	if (pair->child && waitpid(pair->child, &status, 0) < 0)
		err(EXIT_FAILURE, "waitpid");
	if (WIFSIGNALED(status))
		warnx("the other process was killed: %s", strsignal(WTERMSIG(status)));
	return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
