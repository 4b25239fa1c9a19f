#include "rundir/usage.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"

enum {
	RECORD_LIMIT = 1024,
	/* Locked by a process that has found the adapter full, while it makes sure. */
	TURN_BYTE = RECORD_LIMIT,
	TURN_WAIT_LIMIT_MS = 200,
};

struct usage_file {
	_Atomic uint32_t records_used; /* none from here on has ever been claimed */
	_Alignas(128) _Atomic uint64_t records[RECORD_LIMIT][USAGE_KINDS];
};

static int open_file(const struct fabric_config *fabric, const struct fabric_address *adapter,
		     int flags)
{
	char name[FABRIC_ADDRESS_NAME_SIZE];

	fabric_address_name(adapter, name);
	return state_open(fabric, O_RDWR | flags, "ports/%s.usage", name);
}

static bool lock_byte(int fd, unsigned byte, short type)
{
	struct flock lock = { .l_type = type, .l_start = byte, .l_len = 1 };

	return fcntl(fd, F_OFD_SETLK, &lock) == 0;
}

static unsigned records_used(const struct usage_file *file)
{
	uint32_t used = file->records_used;

	return MIN_OF(used, RECORD_LIMIT);
}

static void clear_record(struct usage_file *file, unsigned record)
{
	for (unsigned kind = 0; kind < USAGE_KINDS; kind++)
		file->records[record][kind] = 0;
}

/* The mapping keeps the open file, and so its lock, after the descriptor is closed. */
static void attach(struct usage *usage)
{
	int fd = open_file(usage->fabric, &usage->adapter, O_CREAT);
	uint32_t used;

	usage->record = 0;
	while (fd >= 0 && usage->record < RECORD_LIMIT && !lock_byte(fd, usage->record, F_WRLCK))
		usage->record++;
	usage->is_alone = fd < 0 || usage->record == RECORD_LIMIT ||
			  files_map(fd, sizeof(*usage->file), (void **)&usage->file);
	if (fd >= 0)
		close(fd);
	if (usage->is_alone) {
		usage->file = NULL;
		return;
	}
	(void)madvise(usage->file, sizeof(*usage->file), MADV_DONTFORK);
	clear_record(usage->file, usage->record);
	used = usage->file->records_used;
	while (used <= usage->record &&
	       !atomic_compare_exchange_weak(&usage->file->records_used, &used, usage->record + 1))
		continue;
}

static void publish(struct usage *usage, unsigned kind, uint64_t held)
{
	usage->held[kind] = held;
	usage->inherited[kind] = MIN_OF(usage->inherited[kind], held);
	if (usage->file)
		usage->file->records[usage->record][kind] = held - usage->inherited[kind];
}

/* Publishing comes before adding up, so of two processes that race, at least one sees both. */
static bool try_to_take(struct usage *usage, unsigned kind, uint64_t amount, uint64_t limit)
{
	uint64_t total = 0;

	publish(usage, kind, usage->held[kind] + amount);
	for (unsigned record = 0; usage->file && record < records_used(usage->file); record++)
		total += usage->file->records[record][kind];
	if (total <= limit && usage->held[kind] - usage->inherited[kind] <= limit)
		return true;
	publish(usage, kind, usage->held[kind] - amount);
	return false;
}

static void clear_the_dead(struct usage_file *file, int fd)
{
	for (unsigned record = 0; record < records_used(file); record++) {
		if (!lock_byte(fd, record, F_WRLCK))
			continue;
		clear_record(file, record);
		lock_byte(fd, record, F_UNLCK);
	}
}

/* Taking turns keeps two processes from both giving up over the last unit. */
static bool take_carefully(struct usage *usage, unsigned kind, uint64_t amount, uint64_t limit)
{
	const struct timespec nap = timespec_from_ns(NS_PER_MS);
	int fd = open_file(usage->fabric, &usage->adapter, 0);
	bool is_taken;

	if (fd < 0)
		return false;
	for (unsigned waited_ms = 0;
	     !lock_byte(fd, TURN_BYTE, F_WRLCK) && waited_ms < TURN_WAIT_LIMIT_MS; waited_ms++)
		nanosleep(&nap, NULL);
	clear_the_dead(usage->file, fd);
	is_taken = try_to_take(usage, kind, amount, limit);
	close(fd);
	return is_taken;
}

bool usage_take(struct usage *usage, unsigned kind, uint64_t amount, uint64_t limit)
{
	if (!usage->file && !usage->is_alone)
		attach(usage);
	return amount <= limit && (try_to_take(usage, kind, amount, limit) ||
				   (usage->file && take_carefully(usage, kind, amount, limit)));
}

void usage_give_back(struct usage *usage, unsigned kind, uint64_t amount)
{
	publish(usage, kind, usage->held[kind] - amount);
}

void usage_detach(struct usage *usage)
{
	if (usage->file)
		munmap(usage->file, sizeof(*usage->file));
	usage->file = NULL;
}

void usage_inherit(struct usage *usage)
{
	memcpy(usage->inherited, usage->held, sizeof(usage->inherited));
	usage->file = NULL;
	usage->is_alone = false;
}

void usage_sum(const struct fabric_config *fabric, const struct fabric_address *adapter,
	       uint64_t totals[USAGE_KINDS])
{
	int fd = open_file(fabric, adapter, 0);
	struct usage_file *file;

	memset(totals, 0, USAGE_KINDS * sizeof(totals[0]));
	if (fd < 0)
		return;
	if (files_map(fd, sizeof(*file), (void **)&file) == 0) {
		for (unsigned record = 0; record < records_used(file); record++) {
			bool is_live = files_is_locked(fd, record, 1);

			for (unsigned kind = 0; is_live && kind < USAGE_KINDS; kind++)
				totals[kind] += file->records[record][kind];
		}
		munmap(file, sizeof(*file));
	}
	close(fd);
}
