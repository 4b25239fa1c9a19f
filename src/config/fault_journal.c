#include "config/fault_journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "config/fault_binding.h"
#include "config/values.h"
#include "rundir/state.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/log.h"

#define JOURNAL "faults"
#define BELL "faults.bell"
#define AWAIT_INTERVAL_NS NS_PER_MS

static int open_file(const struct fabric_config *fabric, const char *name, int flags)
{
	return state_open(fabric, flags | O_NONBLOCK, "runs/%s/%s", fabric->run_name, name);
}

/* In one write, so that the lines of two writers never mix. */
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

/* The whole lines from `offset` on. The caller frees `*text`. Returns their length, or -errno. */
static ssize_t read_lines(const struct fabric_config *fabric, off_t offset, char **text)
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

int fault_journal_create(const struct run_config *run)
{
	char *settings = run_config_encode(run);
	int err = settings ? append_line(&run->fabric, "", word_from(settings)) : -ENOMEM;

	free(settings);
	if (!err)
		err = state_make(&run->fabric, S_IFIFO, "runs/%s/" BELL, run->fabric.run_name);
	return err ? err : open_file(&run->fabric, BELL, O_RDWR);
}

int fault_journal_read_run(const struct fabric_config *place, struct run_config *run)
{
	/* Opening a FIFO like this fails unless somebody has it open to read. */
	int bell = open_file(place, BELL, O_WRONLY);
	struct user_error user_error;
	ssize_t length;
	char *text;
	int err;

	if (bell < 0)
		return -ESRCH;
	close(bell);
	length = read_lines(place, 0, &text);
	err = length < 0 ? (int)length : -EINVAL;
	if (length > 0) {
		*(char *)memchr(text, '\n', length) = '\0';
		err = run_config_decode(text, run, &user_error);
	}
	free(text);
	/* A container may have the fabric mounted somewhere else. */
	memcpy(run->fabric.directory, place->directory, sizeof(place->directory));
	return err;
}

static int ring(const struct fabric_config *fabric)
{
	int bell = open_file(fabric, BELL, O_RDWR);
	char earlier_rings[64];
	int err;

	if (bell < 0)
		return bell;
	while (read(bell, earlier_rings, sizeof(earlier_rings)) > 0)
		continue;
	err = write(bell, "", 1) < 0 ? -errno : 0;
	close(bell);
	return err;
}

int fault_journal_add(const struct fabric_config *fabric, uint64_t given_ns, uint32_t devices,
		      struct word spec)
{
	char start[VALUE_TEXT_SIZE];
	int err;

	snprintf(start, sizeof(start), "%" PRIu64 " %#" PRIx32 " ", given_ns, devices);
	err = append_line(fabric, start, spec);
	return err ? err : ring(fabric);
}

int fault_journal_add_start(const struct nic_config *device, const struct fault_set *set,
			    unsigned index)
{
	char text[VALUE_TEXT_SIZE];

	snprintf(text, sizeof(text), "@%u", index);
	return fault_journal_add(device->fabric, set->rules[index].start_ns,
				 UINT32_C(1) << device->position, word_from(text));
}

static int take_start(struct word text, uint64_t time_ns, struct fault_set *set,
		      struct user_error *user_error)
{
	uint64_t index;
	int err = parse_number(text, "rule", &index, user_error);

	/* Several processes may have reached the count. */
	if (!err && index < set->rule_count)
		set->rules[index].start_ns = MIN_OF(set->rules[index].start_ns, time_ns);
	return err;
}

static int take_spec(struct word text, uint64_t time_ns, const struct nic_config *device,
		     struct fault_set *set, struct user_error *user_error)
{
	/* On the heap, since a program may open its adapter on a small stack. */
	struct {
		struct fault_spec spec;
		struct fault_rule rules[FAULT_KIND_COUNT];
	} *fault = malloc(sizeof(*fault));
	int err;

	if (!fault)
		return refuse_input(user_error, "out of memory");
	err = fault_spec_parse(text, &fault->spec, user_error);
	if (!err)
		err = fault_spec_bind(&fault->spec, device, time_ns, fault->rules, user_error);
	for (unsigned i = 0; !err && i < fault->spec.item_count; i++)
		if (fault_set_add(set, &fault->rules[i]))
			err = refuse_input(user_error, "out of memory");
	free(fault);
	return err;
}

static int take_line(struct word line, const struct nic_config *device, struct fault_set *set,
		     struct user_error *user_error)
{
	uint64_t time_ns;
	uint64_t devices;

	if (parse_number(word_take(&line, ' '), "time", &time_ns, user_error) || !line.length ||
	    parse_number(word_take(&line, ' '), "mask", &devices, user_error) || !line.length)
		return refuse_input(user_error, "its line in the run's journal is malformed");
	if (!(devices >> device->position & 1))
		return 0;
	if (line.start[0] == '@')
		return take_start(word_without_prefix(line, "@"), time_ns, set, user_error);
	return take_spec(line, time_ns, device, set, user_error);
}

int fault_journal_read(const struct nic_config *device, off_t *offset, struct fault_set *set)
{
	char *text;
	ssize_t length = read_lines(device->fabric, *offset, &text);
	struct word rest = { text, (int)MAX_OF(length, 0) };
	struct user_error user_error;

	if (!*offset && rest.length)
		word_take(&rest, '\n');
	*offset += MAX_OF(length, 0);
	while (rest.length)
		if (take_line(word_take(&rest, '\n'), device, set, &user_error))
			log_warn("%s ignores a fault: %s", device->name, user_error.text);
	free(text);
	return (int)MIN_OF(length, 0);
}

int fault_journal_listen(const struct fabric_config *fabric)
{
	/* For writing too, or the bell would hang up whenever it had no writer. */
	int bell = open_file(fabric, BELL, O_RDWR);

	if (bell >= 0)
		(void)fcntl(bell, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	return bell;
}

void fault_journal_acknowledge(int bell, off_t offset)
{
	(void)fcntl(bell, F_OFD_SETLK, &(struct flock){ .l_type = F_UNLCK, .l_len = offset });
}

int fault_journal_await_listeners(const struct fabric_config *fabric, uint64_t deadline_ns)
{
	const struct timespec interval = timespec_from_ns(AWAIT_INTERVAL_NS);
	int journal = open_file(fabric, JOURNAL, O_RDONLY);
	bool is_pending;
	off_t length;
	int bell;

	if (journal < 0)
		return -ENOENT;
	length = lseek(journal, 0, SEEK_END);
	close(journal);
	bell = open_file(fabric, BELL, O_RDWR);
	if (bell < 0)
		return bell;
	while ((is_pending = files_is_locked(bell, 0, length)) && clock_now_ns() < deadline_ns)
		nanosleep(&interval, NULL);
	close(bell);
	return is_pending ? -ETIMEDOUT : 0;
}
