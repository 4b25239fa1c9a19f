#include "observe/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/clock.h"
#include "util/files.h"

struct trace_file *trace_file;

int trace_start(const struct fabric_config *fabric)
{
	int fd = state_open(fabric, O_RDWR | O_CREAT, "runs/%s/trace", fabric->run_name);
	bool is_new = lseek(fd, 0, SEEK_END) == 0;
	void *mapping;
	int err;

	if (fd < 0)
		return fd;
	err = files_map(fd, sizeof(*trace_file), &mapping);
	/* A store to a page for which the disk has no room would raise SIGBUS. */
	if (!err && is_new)
		err = -posix_fallocate(fd, 0, sizeof(*trace_file));
	close(fd);
	if (!err)
		trace_file = mapping;
	return err;
}

uint32_t trace_add(struct trace_record record, const char *text)
{
	uint64_t index = trace_file->count++;
	uint8_t kind = record.kind;

	if (index >= TRACE_RECORD_LIMIT)
		return 0;
	if (!record.time_ns)
		record.time_ns = clock_now_ns();
	if (!record.pid)
		record.pid = getpid();
	record.kind = TRACE_UNWRITTEN;
	if (text)
		strncpy(record.text, text, sizeof(record.text) - 1);
	trace_file->records[index] = record;
	__atomic_store_n(&trace_file->records[index].kind, kind, __ATOMIC_RELEASE);
	return (uint32_t)index + 1;
}
