/*
 * The files in the fabric's counters/:
 *
 *   ADAPTER.RUN_NAME.ID       one process's sets of struct counters
 *   ADAPTER-history           the sum over runs that have ended
 *
 * Folding a run first replaces the history, which names that run, and then removes the run's
 * files. A reader skips the run that the history names, and starts again if the history changed
 * meanwhile. So readers take no lock, and a fold may be killed at any point.
 */
#include "observe/counters.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rundir/state.h"
#include "util/clock.h"
#include "util/files.h"

enum {
	NAME_SIZE = 128,
	FOLD_WAIT_LIMIT_MS = 200,
	PROCESS_FILE_SIZE = COUNTER_SETS * sizeof(struct counters),
};

struct history {
	struct counters totals;
	char last_prefix[NAME_SIZE]; /* of the files folded last, some of which may remain */
};

/* One adapter's files, as one run sees them. */
struct counter_files {
	int directory;
	char adapter_prefix[FABRIC_ADDRESS_NAME_SIZE + 1];
	char run_prefix[NAME_SIZE];
	char history_name[FABRIC_ADDRESS_NAME_SIZE + sizeof("-history")];
};

struct summing {
	const char *prefix;
	const char *except_prefix;
	struct counters *totals;
};

/* The caller closes ledger->directory. */
static int counter_files_open_named(struct counter_files *files, const struct fabric_config *fabric,
				    const char name[FABRIC_ADDRESS_NAME_SIZE])
{
	int directory = state_open(fabric, O_RDONLY | O_DIRECTORY, "counters");

	if (directory < 0)
		return directory;
	*files = (struct counter_files){ .directory = directory };
	snprintf(files->adapter_prefix, sizeof(files->adapter_prefix), "%s.", name);
	snprintf(files->run_prefix, sizeof(files->run_prefix), "%s.%s.", name, fabric->run_name);
	snprintf(files->history_name, sizeof(files->history_name), "%s-history", name);
	return 0;
}

static int counter_files_open(struct counter_files *files, const struct fabric_config *fabric,
			      const struct fabric_address *adapter)
{
	char name[FABRIC_ADDRESS_NAME_SIZE];

	fabric_address_name(adapter, name);
	return counter_files_open_named(files, fabric, name);
}

/* An empty prefix matches nothing. */
static bool has_prefix(const char *name, const char *prefix)
{
	return prefix[0] && strncmp(name, prefix, strlen(prefix)) == 0;
}

static void name_process_file(const struct counter_files *files, uint64_t id, char name[NAME_MAX])
{
	snprintf(name, NAME_MAX, "%s%016" PRIx64, files->run_prefix, id);
}

int counters_attach(const struct fabric_config *fabric, const struct fabric_address *adapter,
		    uint64_t id, struct counters **counters)
{
	char name[NAME_MAX];
	struct counter_files files;
	int err = counter_files_open(&files, fabric, adapter);
	int fd;

	if (err)
		return err;
	name_process_file(&files, id, name);
	fd = state_open(fabric, O_RDWR | O_CREAT | O_EXCL, "counters/%s", name);
	if (fd < 0) {
		err = fd;
	} else {
		err = files_map(fd, PROCESS_FILE_SIZE, (void **)counters);
		close(fd);
	}
	close(files.directory);
	return err;
}

/* Through a mapping, since read() might tear a value that its owner is changing. */
static int add_mapped(int fd, struct counters *totals)
{
	struct counters *counters;
	struct stat status;

	if (fstat(fd, &status))
		return -errno;
	if (status.st_size < PROCESS_FILE_SIZE)
		return 0; /* its owner has not counted yet */
	counters = mmap(NULL, PROCESS_FILE_SIZE, PROT_READ, MAP_SHARED, fd, 0);
	if (counters == MAP_FAILED)
		return -errno;
	for (const struct counters *set = counters; set < counters + COUNTER_SETS; set++)
		for (size_t i = 0; i < COUNTER_LIMIT; i++)
			totals->value[i] += __atomic_load_n(&set->value[i], __ATOMIC_RELAXED);
	munmap(counters, PROCESS_FILE_SIZE);
	return 0;
}

static int add_file(int directory, const char *name, void *context)
{
	const struct summing *summing = context;
	int err;
	int fd;

	if (!has_prefix(name, summing->prefix) || has_prefix(name, summing->except_prefix))
		return 0;
	fd = openat(directory, name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? 0 : -errno;
	err = add_mapped(fd, summing->totals);
	close(fd);
	return err;
}

static int add_files(const struct counter_files *files, const char *prefix,
		     const char *except_prefix, struct counters *totals)
{
	struct summing summing = { prefix, except_prefix, totals };

	return files_visit(files->directory, ".", add_file, &summing);
}

int counters_read_process(const struct fabric_config *fabric, const struct fabric_address *adapter,
			  uint64_t id, struct counters *counters)
{
	char name[NAME_MAX];
	struct counter_files files;
	int err = counter_files_open(&files, fabric, adapter);

	if (err)
		return err;
	*counters = (struct counters){ 0 };
	name_process_file(&files, id, name);
	err = add_file(files.directory, name, &(struct summing){ name, "", counters });
	close(files.directory);
	return err;
}

static int history_read(const struct counter_files *files, struct history *history)
{
	ssize_t length;

	*history = (struct history){ 0 };
	length = files_read(files->directory, files->history_name, history, sizeof(*history));
	history->last_prefix[NAME_SIZE - 1] = '\0';
	return length < 0 && length != -ENOENT ? (int)length : 0;
}

static int history_replace(const struct counter_files *files, const struct history *history)
{
	char draft[NAME_SIZE];
	int err;

	snprintf(draft, sizeof(draft), "%s-draft", files->history_name);
	err = files_write(files->directory, draft, history, sizeof(*history));
	/* Keep it readable for a process that has since changed its user. */
	if (!err)
		(void)fchmodat(files->directory, draft, S_IRUSR | S_IWUSR | S_IROTH, 0);
	if (!err && renameat(files->directory, draft, files->directory, files->history_name))
		err = -errno;
	return err;
}

int counters_sum_adapter(const struct fabric_config *fabric, const struct fabric_address *adapter,
			 struct counters *totals)
{
	struct history before;
	struct history after;
	struct counter_files files;
	int err = counter_files_open(&files, fabric, adapter);

	if (err)
		return err;
	err = history_read(&files, &after);
	while (!err) {
		before = after;
		*totals = before.totals;
		err = add_files(&files, files.adapter_prefix, before.last_prefix, totals);
		if (!err)
			err = history_read(&files, &after);
		if (strcmp(before.last_prefix, after.last_prefix) == 0)
			break;
	}
	close(files.directory);
	return err;
}

int counters_sum_run(const struct fabric_config *fabric, const struct fabric_address *adapter,
		     struct counters *totals)
{
	struct counter_files files;
	int err = counter_files_open(&files, fabric, adapter);

	if (err)
		return err;
	*totals = (struct counters){ 0 };
	err = add_files(&files, files.run_prefix, "", totals);
	close(files.directory);
	return err;
}

static int remove_file(int directory, const char *name, void *prefix)
{
	return has_prefix(name, prefix) && unlinkat(directory, name, 0) ? -errno : 0;
}

/* Folds take turns, but a stopped one must not keep another run from ending. */
static int wait_for_turn(const struct counter_files *files)
{
	const struct timespec nap = timespec_from_ns(NS_PER_MS);

	for (unsigned waited_ms = 0; flock(files->directory, LOCK_EX | LOCK_NB); waited_ms++) {
		if (errno != EWOULDBLOCK || waited_ms == FOLD_WAIT_LIMIT_MS)
			return -errno;
		nanosleep(&nap, NULL);
	}
	return 0;
}

static int fold(const struct counter_files *files)
{
	struct history history;
	int err = history_read(files, &history);

	if (err)
		return err;
	/*
	 * Remove any files that a killed fold left, while last_prefix still marks them as counted.
	 */
	err = files_visit(files->directory, ".", remove_file, history.last_prefix);
	if (err)
		return err;
	err = add_files(files, files->run_prefix, "", &history.totals);
	if (err)
		return err;
	memcpy(history.last_prefix, files->run_prefix, NAME_SIZE);
	err = history_replace(files, &history);
	if (err)
		return err;
	return files_visit(files->directory, ".", remove_file, history.last_prefix);
}

/* Called for each file in counters/. The run's first file for an adapter folds all the others. */
static int fold_adapter_of(int directory, const char *name, void *context)
{
	const struct fabric_config *fabric = context;
	char adapter[FABRIC_ADDRESS_NAME_SIZE] = "";
	struct counter_files files;
	int err;

	if (strcspn(name, ".") != sizeof(adapter) - 1 || !strstr(name, fabric->run_name) ||
	    faccessat(directory, name, F_OK, 0))
		return 0;
	memcpy(adapter, name, sizeof(adapter) - 1);
	err = counter_files_open_named(&files, fabric, adapter);
	if (err)
		return err;
	err = wait_for_turn(&files);
	if (!err)
		err = fold(&files);
	close(files.directory);
	return err;
}

int counters_fold_run(const struct fabric_config *fabric)
{
	char path[PATH_MAX];
	int err = files_path(path, "%s/" FABRIC_STATE "/counters", fabric->directory);

	return err ? err : files_visit(AT_FDCWD, path, fold_adapter_of, (void *)fabric);
}
