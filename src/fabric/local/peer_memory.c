#include "fabric/local/peer_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "fabric/port.h"
#include "util/bits.h"
#include "util/caller_state.h"
#include "util/files.h"
#include "util/log.h"
#include "util/spin.h"

/* A thread that has run this long is not in a short system call, but in a signal handler. */
#define WRITER_PATIENCE_NS (2 * NS_PER_S)
/* Too short for another program to start, and to map something where the link's door was. */
#define SIGN_OF_LIFE_NS (100 * NS_PER_US)

enum {
	/* Most writes end within as many steps of waiting. */
	STEPS_BEFORE_ASKING = 128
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
		pointer_from(atomic_load(&link->peer_notice->cookie_address)),
		sizeof(cookie),
	};
	if (process_vm_readv(link->peer_pid, local, count + 1, remote, reference->count + 1, 0) < 0)
		err = -errno;
	else if (cookie != link->cookie)
		err = -EFAULT;
	errno = saved_errno;
	return err;
}

static bool has_peer_hung_up(const struct local_link *link)
{
	struct pollfd socket = { .fd = link->socket.fd, .events = POLLRDHUP };
	struct timespec at_once = { 0 };

	/* Not poll(), which is a cancellation point. */
	return socket.fd < 0 || syscall(SYS_ppoll, &socket, 1, &at_once, NULL, 0) != 0;
}

/* After an exit or an exec, the peer's pid may lead to another program. */
static bool is_pid_current(struct local_link *link)
{
	uint64_t now_ns = clock_now_ns();

	if (now_ns - link->seen_alive_ns < SIGN_OF_LIFE_NS)
		return true;
	if (has_peer_hung_up(link))
		return false;
	link->seen_alive_ns = now_ns;
	return true;
}

/* The thread of a forked child has another id, but the same thread-local storage. */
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
	uint64_t peer_cookie = atomic_load(&link->peer_notice->cookie_address);
	int saved_errno = errno;
	uint8_t knock = 0;
	ssize_t stored = 0;

	if (link->peer_pid <= 0 || link->cannot_write || !is_pid_current(link)) {
		errno = saved_errno;
		return false;
	}
	parts[0] = (struct iovec){ &knock, sizeof(knock) };
	writer->targets[0] = (struct iovec){
		pointer_from(peer_cookie - offsetof(struct link_memory, cookie) +
			     offsetof(struct link_memory, door)),
		sizeof(knock),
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
	return stored == (ssize_t)(sizeof(knock) + to.iov_len);
}

bool peer_may_write(const struct local_link *link)
{
	uint32_t both = local_link_peer_traits(link) &
			atomic_load_explicit(&link->own_notice->traits, memory_order_relaxed);

	return link->base.port->fabric->takes_writes && (both & LINK_TRAIT_READS_PEER) &&
	       !link->base.is_closing;
}

/* One that was mounted for another PID namespace has other processes under our numbers. */
static bool is_proc_ours(void)
{
	char self[16] = "";

	return readlink("/proc/self", self, sizeof(self) - 1) > 0 &&
	       strtol(self, NULL, 10) == getpid();
}

/* A thread stops, sleeps or freezes only outside the copy. */
static bool may_be_copying(const struct local_link *link, pid_t thread)
{
	char path[PATH_MAX];
	char status[64] = "";
	const char *name_end;

	if (has_peer_hung_up(link))
		return false;
	if (!is_proc_ours() || files_path(path, "/proc/%d/task/%d/stat", link->peer_pid, thread) ||
	    files_read(AT_FDCWD, path, status, sizeof(status) - 1) < 0)
		return true;
	name_end = strrchr(status, ')');
	return !name_end || !name_end[1] || name_end[2] == 'R' || name_end[2] == 'D';
}

void peer_stop_writing(struct local_link *link)
{
	struct link_writer *writer = &link->own_access->writer;
	struct caller_state caller;
	uint64_t give_up_ns;

	if (likely(!atomic_load(&writer->thread)))
		return;
	__atomic_store_n(&writer->targets[0].iov_base, NULL, __ATOMIC_SEQ_CST);
	caller = caller_state_save();
	give_up_ns = clock_now_ns() + WRITER_PATIENCE_NS;
	for (unsigned step = 0; clock_now_ns() < give_up_ns; step++) {
		pid_t thread = atomic_load(&writer->thread);

		if (!thread || (step >= STEPS_BEFORE_ASKING && !may_be_copying(link, thread)))
			break;
		spin_back_off(step);
	}
	caller_state_restore(caller);
}
