#include "observe/process_stats.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rundir/layout.h"
#include "rundir/state.h"
#include "util/bits.h"
#include "util/entropy.h"
#include "util/files.h"
#include "util/private_fd.h"

#define FILE_PREFIX "stats."
#define FILE_FORMAT "runs/%s/" FILE_PREFIX "%016" PRIx64

enum {
	FIRST_CAPACITY = 64,
	/* This byte has a POSIX lock, for which F_GETLK gives the pid in the reader's namespace. */
	PID_BYTE = 1,
};

static const struct flock pid_lock = { .l_type = F_WRLCK, .l_start = PID_BYTE, .l_len = 1 };

static size_t size_for(size_t capacity)
{
	return sizeof(struct process_stats_file) + capacity * sizeof(struct process_stats_qp);
}

static void unmap(struct process_stats *process_stats)
{
	if (process_stats->file)
		munmap(process_stats->file, size_for(process_stats->capacity));
	process_stats->file = NULL;
}

int process_stats_reserve(struct process_stats *process_stats, uint32_t qp_count)
{
	uint32_t capacity = (uint32_t)round_up_pow2(MAX_OF(qp_count, FIRST_CAPACITY));
	void *mapping;
	int err;

	if (qp_count <= process_stats->capacity)
		return 0;
	err = files_map(process_stats->fd, size_for(capacity), &mapping);
	if (err)
		return err;
	unmap(process_stats);
	process_stats->file = mapping;
	process_stats->capacity = capacity;
	return 0;
}

int process_stats_open(struct process_stats *process_stats, const struct fabric_config *fabric,
		       const struct process_stats_header *header)
{
	struct flock lock = { .l_type = F_WRLCK, .l_len = PID_BYTE };
	int err;

	*process_stats = (struct process_stats){ .id = entropy_draw() };
	process_stats->fd =
		private_fd_adopt(state_open(fabric, O_RDWR | O_CREAT | O_EXCL, FILE_FORMAT,
					    fabric->run_name, process_stats->id));
	if (process_stats->fd < 0)
		return process_stats->fd;
	err = process_stats_reserve(process_stats, FIRST_CAPACITY);
	if (!err) {
		process_stats->file->header = *header;
		process_stats->file->header.version = FABRIC_FILES_VERSION;
		(void)fcntl(process_stats->fd, F_SETLK, &pid_lock);
		/* Lock it last, since readers skip a file that is not locked. */
		err = fcntl(process_stats->fd, F_OFD_SETLK, &lock) ? -errno : 0;
	}
	if (err) {
		state_unlink(fabric, FILE_FORMAT, fabric->run_name, process_stats->id);
		unmap(process_stats);
		private_fd_close(process_stats->fd);
	}
	return err;
}

void process_stats_abandon(struct process_stats *process_stats)
{
	if (!process_stats->file)
		return;
	unmap(process_stats);
	private_fd_close(process_stats->fd);
}

void process_stats_close(struct process_stats *process_stats, const struct fabric_config *fabric)
{
	if (process_stats->file)
		state_unlink(fabric, FILE_FORMAT, fabric->run_name, process_stats->id);
	process_stats_abandon(process_stats);
}

struct reading {
	struct fabric_config fabric; /* with the name of the run being read */
	struct process_stats_copy *copies;
	size_t count;
};

static void make_printable(char name[PROCESS_STATS_NAME_SIZE])
{
	name[PROCESS_STATS_NAME_SIZE - 1] = '\0';
	for (; *name; name++)
		if (*name < ' ' || *name > '~')
			*name = '?';
}

/* False for anything but the statistics file of a live process of this version. */
static bool read_header(int fd, struct process_stats_header *header, size_t *capacity)
{
	struct flock holder = pid_lock;
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode) || !files_is_locked(fd, 0, PID_BYTE) ||
	    status.st_size < (off_t)size_for(1) ||
	    pread(fd, header, sizeof(*header), 0) != sizeof(*header) ||
	    header->version != FABRIC_FILES_VERSION)
		return false;
	header->pid = fcntl(fd, F_GETLK, &holder) ? 0 : MAX_OF(holder.l_pid, 0);
	make_printable(header->command);
	make_printable(header->model);
	make_printable(header->device);
	*capacity = MIN_OF(((size_t)status.st_size - size_for(0)) / sizeof(struct process_stats_qp),
			   PROCESS_STATS_QP_LIMIT);
	return true;
}

static int read_qps(int fd, size_t capacity, struct process_stats_copy *copy)
{
	ssize_t length;

	copy->qps = calloc(capacity, sizeof(*copy->qps));
	if (!copy->qps)
		return -ENOMEM;
	length = pread(fd, copy->qps, capacity * sizeof(*copy->qps), (off_t)size_for(0));
	for (ssize_t i = 0; i < length / (ssize_t)sizeof(*copy->qps); i++)
		if (copy->qps[i].flags & PROCESS_STATS_IN_USE)
			copy->qps[copy->qp_count++] = copy->qps[i];
	return 0;
}

static int add_copy(struct reading *reading, int fd)
{
	struct process_stats_copy copy = { 0 };
	struct process_stats_copy *copies;
	size_t capacity;
	int err;

	if (!read_header(fd, &copy.header, &capacity) ||
	    counters_read_process(&reading->fabric, &copy.header.adapter, copy.header.counters_id,
				  &copy.counters))
		return 0;
	copies = reallocarray(reading->copies, reading->count + 1, sizeof(*copies));
	if (!copies)
		return -ENOMEM;
	reading->copies = copies;
	memcpy(copy.run_name, reading->fabric.run_name, sizeof(copy.run_name));
	err = read_qps(fd, capacity, &copy);
	if (!err)
		copies[reading->count++] = copy;
	return err;
}

static int read_file(int run, const char *name, void *reading)
{
	int err;
	int fd;

	if (strncmp(name, FILE_PREFIX, strlen(FILE_PREFIX)) != 0)
		return 0;
	fd = openat(run, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return 0;
	err = add_copy(reading, fd);
	close(fd);
	return err;
}

/* Runs come and go meanwhile, so one that cannot be read is no error. */
static int read_run(int runs, const char *name, void *context)
{
	struct reading *reading = context;

	(void)snprintf(reading->fabric.run_name, sizeof(reading->fabric.run_name), "%s", name);
	return files_visit(runs, name, read_file, reading) == -ENOMEM ? -ENOMEM : 0;
}

ssize_t all_process_stats_read(const char *directory, struct process_stats_copy **copies)
{
	struct reading reading = { 0 };
	char runs[PATH_MAX];
	int err = files_path(reading.fabric.directory, "%s", directory);

	if (!err)
		err = files_path(runs, "%s/" FABRIC_STATE "/runs", directory);
	if (!err)
		err = files_visit(AT_FDCWD, runs, read_run, &reading);
	if (err == -ENOMEM) {
		all_process_stats_free(reading.copies, reading.count);
		return err;
	}
	*copies = reading.copies;
	return (ssize_t)reading.count;
}

void all_process_stats_free(struct process_stats_copy *copies, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(copies[i].qps);
	free(copies);
}
