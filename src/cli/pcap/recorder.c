#include "cli/pcap/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/pcap/journal.h"
#include "observe/capture.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/log.h"

enum {
	RECORDS_PER_WRITE = 256,
	WRITE_INTERVAL_MS = 20,
	FINISH_WAIT_LIMIT_MS = 10000,
};

struct recorder {
	const char *path;
	int socket;
	int control_fd; /* readable once `verbsim run` has finished, or died */
	struct journal journal;
};

/* Reads a batch of records into the journal. Returns whether more may be waiting. */
static bool take_records(struct recorder *recorder)
{
	uint8_t record[sizeof(struct capture_record) + PACKET_HEADER_LIMIT + CAPTURE_PAYLOAD_LIMIT];

	for (unsigned i = 0; i < RECORDS_PER_WRITE; i++) {
		ssize_t length = recv(recorder->socket, record, sizeof(record), 0);

		if (length <= 0)
			return false;
		journal_add(&recorder->journal, record, (size_t)length);
	}
	return true;
}

static int record_run(struct recorder *recorder)
{
	struct pollfd fds[] = { { recorder->control_fd, POLLIN, 0 },
				{ recorder->socket, POLLIN, 0 } };
	struct journal *journal = &recorder->journal;
	int err = 0;

	while (!err && !fds[0].revents) {
		poll(fds, ARRAY_SIZE(fds), list_is_empty(&journal->held) ? -1 : WRITE_INTERVAL_MS);
		take_records(recorder);
		err = journal_write(journal, clock_now_ns());
	}
	/*
	 * Refuse further records, or processes that outlive the run could keep the recorder alive.
	 */
	shutdown(recorder->socket, SHUT_RD);
	while (!err && take_records(recorder))
		err = journal_write(journal, clock_now_ns());
	return err ? err : journal_write(journal, NEVER_NS);
}

static _Noreturn void become_recorder(struct recorder *recorder)
{
	int err;

	prctl(PR_SET_NAME, "verbsim-pcap");
	err = record_run(recorder);
	if (err)
		log_warn("cannot write the --pcap file '%s': %s; the capture ends here, and the "
			 "program carries on",
			 recorder->path, strerror(-err));
	/* Closed before exit wakes `verbsim run`, so that the next run finds the file unlocked. */
	close(recorder->journal.file.fd);
	_exit(0);
}

/* The recorder may outlive the run, so it must not keep the run's locks or pipes open. */
static int close_unless_needed(int directory, const char *name, void *context)
{
	const struct recorder *recorder = context;
	int fd = (int)strtol(name, NULL, 10);

	if (fd != directory && fd != STDERR_FILENO && fd != recorder->socket &&
	    fd != recorder->control_fd && fd != recorder->journal.file.fd)
		close(fd);
	return 0;
}

/* Forks twice, so that the recorder is not among the children that the run waits for. */
static int fork_orphan(struct recorder *recorder, int other_end)
{
	pid_t child = fork();
	sigset_t all;
	int status = 0;

	if (child < 0)
		return -errno;
	if (child > 0) {
		waitpid(child, &status, 0);
		return status ? -EAGAIN : 0;
	}
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	close(other_end);
	files_visit(AT_FDCWD, "/proc/self/fd", close_unless_needed, recorder);
	child = fork();
	if (child == 0)
		become_recorder(recorder);
	_exit(child < 0);
}

/* Starts the recorder. Returns the run's end of the control socket, or -errno. */
static int launch(struct recorder *recorder, const struct fabric_config *fabric)
{
	int ends[2];
	int err;

	recorder->socket = capture_listen(fabric);
	if (recorder->socket < 0)
		return recorder->socket;
	err = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) ? -errno : 0;
	if (!err) {
		recorder->control_fd = ends[1];
		err = fork_orphan(recorder, ends[0]);
		close(ends[1]);
		if (err)
			close(ends[0]);
	}
	close(recorder->socket);
	return err ? err : ends[0];
}

/* A regular file is locked before it is emptied, since two recorders would ruin it. */
static int open_file(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
	struct stat status;
	int err = 0;

	if (fd < 0)
		return -errno;
	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return fd;
	if ((flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) || ftruncate(fd, 0)) {
		err = -errno;
		close(fd);
	}
	return err ? err : fd;
}

int recorder_start(const char *path, const struct run_config *config, struct user_error *user_error)
{
	static struct recorder recorder;
	int fd = open_file(path);
	int result = fd;

	if (fd == -EWOULDBLOCK)
		return refuse_input(
			user_error,
			"another run is writing the --pcap file '%s'; give each run its "
			"own, or leave one out: a capture has both directions",
			path);
	recorder.path = path;
	if (fd >= 0) {
		result = journal_begin(&recorder.journal, config, fd);
		if (!result)
			result = launch(&recorder, &config->fabric);
		close(fd);
	}
	if (result < 0)
		refuse_input(user_error, "cannot write the --pcap file '%s': %s", path,
			     strerror(-result));
	return result;
}

void recorder_finish(int control_fd)
{
	struct pollfd end = { control_fd, POLLIN, 0 };

	shutdown(control_fd, SHUT_WR);
	if (poll(&end, 1, FINISH_WAIT_LIMIT_MS) == 0)
		log_warn("the --pcap file is slow to take its last packets, and is still being "
			 "written");
	close(control_fd);
}
