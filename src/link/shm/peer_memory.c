#include "link/shm/peer_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "link/port.h"
#include "util/bits.h"
#include "util/caller_state.h"
#include "util/files.h"
#include "util/log.h"
#include "util/spin.h"

/* How long to wait for a writing thread whose state /proc does not show. */
#define BLIND_WAIT_LIMIT_NS (5 * NS_PER_S)
/*
 * How long a peer that was seen alive is assumed to stay so. It is too short for another program to
 * start under its pid, and map something at the address of the link's guard_byte.
 */
#define SIGN_OF_LIFE_NS (100 * NS_PER_US)

enum {
	/* Most writes end within this many back-off steps, so /proc is read only after them. */
	STEPS_BEFORE_ASKING = 128,
	TICKS_BEYOND_ANY_COPY = 20, /* CPU ticks of 10 ms */
	/* In /proc/PID/stat, after the name. */
	FIELDS_BEFORE_TIMES = 12,
};

int peer_memory_read(struct local_link *link, const struct ring_reference *reference,
		     const struct iovec *parts, unsigned count)
{
	struct iovec local[PACKET_PART_LIMIT + 1];
	struct iovec remote[RING_REFERENCE_PARTS + 1];
	uint64_t cookie = ~link->cookie;
	int saved_errno = errno;
	int err = 0;

	/* The cookie comes last, so it arrives only if all else did, and from the right process. */
	for (unsigned i = 0; i < count; i++)
		local[i] = parts[i];
	local[count] = (struct iovec){ &cookie, sizeof(cookie) };
	memcpy(remote, reference->parts, reference->count * sizeof(remote[0]));
	remote[reference->count] = (struct iovec){
		pointer_from(atomic_load(&link->peer_status->cookie_address)),
		sizeof(cookie),
	};
	if (process_vm_readv(link->peer_pid, local, count + 1, remote, reference->count + 1, 0) < 0)
		err = -errno;
	else if (cookie != link->cookie)
		err = -EFAULT;
	errno = saved_errno;
	return err;
}

/* After an exit or an exec, the peer's pid may lead to another program. */
static bool is_pid_current(struct local_link *link)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns - link->seen_alive_ns < SIGN_OF_LIFE_NS)
		return true;
	if (local_link_poll_hang_up(link))
		return false;
	link->seen_alive_ns = now_ns;
	return true;
}

/*
 * The thread id is cached for each link, not for good: a forked child's thread has another id, but
 * the same thread-local storage.
 */
static pid_t this_thread(const struct local_link *link)
{
	static _Thread_local uint64_t asked_for_link;
	static _Thread_local pid_t id;

	if (asked_for_link != link->cookie) {
		asked_for_link = link->cookie;
		id = (pid_t)syscall(SYS_gettid);
	}
	return id;
}

bool peer_memory_write(struct local_link *link, struct write_grant grant, struct iovec *parts,
		       unsigned count, struct iovec to)
{
	struct link_writer *writer = &link->peer_access->writer;
	uint64_t peer_cookie = atomic_load(&link->peer_status->cookie_address);
	int saved_errno = errno;
	uint8_t guard_value = 0;
	ssize_t stored = 0;

	if (link->peer_pid <= 0 || link->cannot_write || !is_pid_current(link)) {
		errno = saved_errno;
		return false;
	}
	parts[0] = (struct iovec){ &guard_value, sizeof(guard_value) };
	writer->targets[0] = (struct iovec){
		pointer_from(peer_cookie - offsetof(struct link_memory, cookie) +
			     offsetof(struct link_memory, guard_byte)),
		sizeof(guard_value),
	};
	writer->targets[1] = to;
	/* Pairs with peer_stop_writing(): either it sees the writer, or we see the grant gone. */
	atomic_store(&writer->thread, this_thread(link));
	if (atomic_load(grant.word) == grant.value)
		stored = process_vm_writev(link->peer_pid, parts, count, writer->targets,
					   ARRAY_SIZE(writer->targets), 0);
	atomic_store_explicit(&writer->thread, 0, memory_order_release);
	if (stored < 0 && errno != EFAULT) {
		log_debug("cannot write the peer's memory (%s)", strerror(errno));
		link->cannot_write = true;
	}
	errno = saved_errno;
	return stored == (ssize_t)(sizeof(guard_value) + to.iov_len);
}

bool peer_may_write(const struct local_link *link)
{
	uint32_t both = local_link_peer_traits(link) &
			atomic_load_explicit(&link->own_status->traits, memory_order_relaxed);

	return link->base.port->fabric->takes_writes && (both & LINK_TRAIT_READS_PEER) &&
	       !link->base.is_closing;
}

/* A /proc that was mounted for another PID namespace shows other processes under our pids. */
static bool is_proc_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

struct thread_status {
	char state;
	uint64_t cpu_ticks;
};

static bool read_status(const struct local_link *link, pid_t thread, struct thread_status *status)
{
	char path[sizeof("/proc/2147483647/task/2147483647/stat")];
	char text[512] = "";
	char *field;

	(void)snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", link->peer_pid, thread);
	if (!is_proc_ours() || files_read(AT_FDCWD, path, text, sizeof(text) - 1) < 0)
		return false;
	field = strrchr(text, ')');
	if (!field || !field[1])
		return false;
	status->state = field[2];
	for (unsigned skipped = 0; field && skipped < FIELDS_BEFORE_TIMES; skipped++)
		field = strchr(field + 1, ' ');
	if (!field)
		return false;
	status->cpu_ticks = strtoull(field, &field, 10);
	status->cpu_ticks += strtoull(field, NULL, 10);
	return true;
}

/* What is known of a writer that is being waited for. */
struct copy_wait {
	uint64_t began_ns;
	uint64_t first_cpu_ticks;
};

/*
 * A thread that is stopped, asleep or frozen is outside the copy. A runnable one may be inside it
 * however long it waits for a core. But one that has used much CPU time is in a signal handler.
 */
static bool may_be_copying(const struct local_link *link, pid_t thread, struct copy_wait *copy_wait)
{
	struct thread_status status;

	if (local_link_poll_hang_up(link) > 0)
		return false;
	if (!read_status(link, thread, &status))
		return clock_now_ns() - copy_wait->began_ns < BLIND_WAIT_LIMIT_NS;
	copy_wait->first_cpu_ticks = MIN_OF(copy_wait->first_cpu_ticks, status.cpu_ticks);
	return (status.state == 'R' || status.state == 'D') &&
	       status.cpu_ticks - copy_wait->first_cpu_ticks < TICKS_BEYOND_ANY_COPY;
}

void peer_stop_writing(struct local_link *link)
{
	struct link_writer *writer = &link->own_access->writer;
	struct caller_state caller;
	struct copy_wait copy_wait;

	if (likely(!atomic_load(&writer->thread)))
		return;
	__atomic_store_n(&writer->targets[0].iov_base, NULL, __ATOMIC_SEQ_CST);
	caller = caller_state_save();
	copy_wait = (struct copy_wait){ clock_now_ns(), UINT64_MAX };
	for (unsigned step = 0;; step++) {
		pid_t thread = atomic_load(&writer->thread);

		if (!thread ||
		    (step >= STEPS_BEFORE_ASKING && !may_be_copying(link, thread, &copy_wait)))
			break;
		spin_back_off(step);
	}
	caller_state_restore(caller);
}
