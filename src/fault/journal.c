#include "fault/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "rundir/state.h"
#include "text/values.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"

#define JOURNAL "faults"
#define FIFO_NAME "faults.bell"
#define AWAIT_INTERVAL_NS NS_PER_MS

static int open_file(const struct fabric_config *fabric, const char *name, int flags)
{
	return state_open(fabric, flags | O_NONBLOCK, "runs/%s/%s", fabric->run_name, name);
}

/* Appends with a single write, so that the lines of two writers never mix. */
static int append_line(const struct fabric_config *fabric, const char *start, struct word rest)
{
	const struct iovec parts[] = { { (void *)start, strlen(start) },
				       { (void *)rest.start, rest.length },
				       { "\n", 1 } };
	int fd = open_file(fabric, JOURNAL, O_WRONLY | O_APPEND | O_CREAT);
	ssize_t written;
	int err;

	if (fd < 0)
		return fd;
	written = writev(fd, parts, ARRAY_SIZE(parts));
	err = written < 0 ? -errno : 0;
	close(fd);
	return err || (size_t)written == parts[0].iov_len + parts[1].iov_len + 1 ? err : -ENOSPC;
}

ssize_t fault_journal_read_lines(const struct fabric_config *fabric, off_t offset, char **text)
{
	int fd = open_file(fabric, JOURNAL, O_RDONLY);
	ssize_t length;

	*text = NULL;
	if (fd < 0)
		return fd;
	length = lseek(fd, 0, SEEK_END) - offset;
	if (length > 0) {
		*text = malloc(length);
		length = *text ? pread(fd, *text, length, offset) : -1;
	}
	if (length < 0)
		length = *text ? -EIO : -ENOMEM;
	close(fd);
	while (length > 0 && (*text)[length - 1] != '\n')
		length--;
	return length;
}

int fault_journal_visit_specs(const struct fabric_config *fabric,
			      void (*visit)(unsigned number, struct word spec, void *context),
			      void *context)
{
	char *text;
	ssize_t length = fault_journal_read_lines(fabric, 0, &text);
	struct word rest = { text, (int)MAX_OF(length, 0) };
	unsigned count = 0;

	if (rest.length)
		word_take(&rest, '\n');
	while (rest.length) {
		struct word line = word_take(&rest, '\n');

		for (int field = 0; field < 2 && line.length; field++)
			word_take(&line, ' ');
		if (line.length && line.start[0] != '@')
			visit(count++, line, context);
	}
	free(text);
	return (int)MIN_OF(length, 0);
}

int fault_journal_create(const struct fabric_config *fabric, const char *settings)
{
	int err = append_line(fabric, "", word_from(settings));

	if (!err)
		err = state_make(fabric, S_IFIFO, "runs/%s/" FIFO_NAME, fabric->run_name);
	return err ? err : open_file(fabric, FIFO_NAME, O_RDWR);
}

bool fault_journal_is_live(const struct fabric_config *fabric)
{
	/* Opening a FIFO like this fails unless somebody has it open to read. */
	int fifo = open_file(fabric, FIFO_NAME, O_WRONLY);

	if (fifo >= 0)
		close(fifo);
	return fifo >= 0;
}

static int wake_listeners(const struct fabric_config *fabric)
{
	int fifo = open_file(fabric, FIFO_NAME, O_RDWR);
	char earlier_bytes[64];
	int err;

	if (fifo < 0)
		return fifo;
	while (read(fifo, earlier_bytes, sizeof(earlier_bytes)) > 0)
		continue;
	err = write(fifo, "", 1) < 0 ? -errno : 0;
	close(fifo);
	return err;
}

int fault_journal_add(const struct fabric_config *fabric, uint64_t given_ns, uint32_t devices,
		      struct word spec)
{
	char start[VALUE_TEXT_SIZE];
	int err;

	snprintf(start, sizeof(start), "%" PRIu64 " %#" PRIx32 " ", given_ns, devices);
	err = append_line(fabric, start, spec);
	return err ? err : wake_listeners(fabric);
}

int fault_journal_listen(const struct fabric_config *fabric)
{
	/* Open it for writing too, or the FIFO would report a hang-up whenever it had no writer. */
	int fifo = open_file(fabric, FIFO_NAME, O_RDWR);

	if (fifo >= 0)
		(void)fcntl(fifo, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	return fifo;
}

void fault_journal_acknowledge(int fifo, off_t offset)
{
	(void)fcntl(fifo, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK, .l_len = offset });
}

int fault_journal_await_listeners(const struct fabric_config *fabric, uint64_t deadline_ns)
{
	const struct timespec interval = timespec_from_ns(AWAIT_INTERVAL_NS);
	int journal = open_file(fabric, JOURNAL, O_RDONLY);
	bool is_pending;
	off_t length;
	int fifo;

	if (journal < 0)
		return -ENOENT;
	length = lseek(journal, 0, SEEK_END);
	close(journal);
	fifo = open_file(fabric, FIFO_NAME, O_RDWR);
	if (fifo < 0)
		return fifo;
	while ((is_pending = files_is_locked(fifo, 0, length)) && clock_now_ns() < deadline_ns)
		nanosleep(&interval, NULL);
	close(fifo);
	return is_pending ? -ETIMEDOUT : 0;
}
