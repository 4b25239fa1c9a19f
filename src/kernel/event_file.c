/*
 * Each event is a packet on a socket, so the program's poll() and read() are the real ones, and a
 * read returns one event, as on Linux. The socket holds a few hundred events. Further ones wait in
 * a backlog, from which the socket is refilled after each read(). A timer refills it too, for
 * readers that bypass the wrappers, such as fread().
 *
 * The device posts events from the program's data path, where a libc call could be a cancellation
 * point, so system calls are made directly.
 */
#include "kernel/event_file.h"

#include <errno.h>
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/engine.h"
#include "engine/work.h"
#include "kernel/uverbs/context.h"
#include "util/bits.h"
#include "util/log.h"
#include "util/private_fd.h"

/* A completion event is the first field of an asynchronous one. */
typedef struct ib_uverbs_async_event_desc event_desc;
static_assert(sizeof(struct ib_uverbs_comp_event_desc) == offsetof(event_desc, event_type),
	      "one layout serves both kinds");

enum {
	BUCKET_BITS = 12,
	/*
	 * Destroying a queue drains the socket to remove its events. After FULL_REFILLS drains in a
	 * row, only EVENTS_PUT_BACK events are put back, so that the next drain is cheap.
	 */
	FULL_REFILLS = 16,
	EVENTS_PUT_BACK = 8,
};

/* The timer's interval doubles while nobody reads. */
#define REFILL_SOON_NS (200 * NS_PER_US)
#define REFILL_LATEST_NS (50 * NS_PER_MS)

struct waiting_event {
	struct list link;
	struct list in_bucket;
	const struct event_file *file;
	event_desc desc;
};

atomic_uint event_files_backlogged;

/* All backlogged events, hashed by user handle. A bucket is zero until it is first used. */
static struct list buckets[1 << BUCKET_BITS];

static struct list *bucket_for(uint64_t user_handle)
{
	struct list *bucket = &buckets[hash_bits(user_handle, BUCKET_BITS)];

	if (!bucket->next)
		list_init(bucket);
	return bucket;
}

static struct event_file *to_event_file(struct file *file)
{
	return container_of(file, struct event_file, file);
}

static size_t event_size(const struct event_file *file)
{
	return file->kind == EVENTS_ASYNC ? sizeof(event_desc)
					  : sizeof(struct ib_uverbs_comp_event_desc);
}

static size_t count_in_socket(const struct event_file *file)
{
	int bytes;

	return syscall(SYS_ioctl, file->receiver, FIONREAD, &bytes) ? 0 : bytes / event_size(file);
}

static bool try_send(const struct event_file *file, const event_desc *desc)
{
	return syscall(SYS_sendto, file->sender, desc, event_size(file),
		       MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) > 0;
}

static bool try_receive(const struct event_file *file, event_desc *desc)
{
	return syscall(SYS_recvfrom, file->receiver, desc, sizeof(*desc), MSG_DONTWAIT, NULL,
		       NULL) > 0;
}

static void set_backlogged(struct event_file *file, bool is_backlogged)
{
	if (file->is_backlogged != is_backlogged)
		event_files_backlogged += is_backlogged ? 1 : -1;
	file->is_backlogged = is_backlogged;
}

static void schedule_refill(struct event_file *file, uint64_t delay_ns)
{
	file->refill_delay_ns = delay_ns;
	engine_set_timer(&file->refill, file->is_backlogged ? clock_now_ns() + delay_ns : NEVER_NS);
}

static void discard(struct event_file *file, struct list *node)
{
	struct waiting_event *event = container_of(node, struct waiting_event, link);

	list_remove(&event->link);
	list_remove(&event->in_bucket);
	file->backlog_length--;
	free(event);
}

static void advance_backlog(struct event_file *file, size_t limit)
{
	/* Set before sending, so that a reader who makes room after our last send sees the flag. */
	set_backlogged(file, true);
	list_for_each(node, &file->backlog) {
		if (!limit-- ||
		    !try_send(file, &container_of(node, struct waiting_event, link)->desc))
			return;
		discard(file, node);
	}
	set_backlogged(file, false);
}

static void on_refill_timer(struct timer *timer, uint64_t now_ns)
{
	struct event_file *file = container_of(timer, struct event_file, refill);
	uint64_t length = file->backlog_length;

	(void)now_ns;
	file->drain_count = 0;
	advance_backlog(file, SIZE_MAX);
	schedule_refill(file, file->backlog_length < length
				      ? REFILL_SOON_NS
				      : MIN_OF(2 * file->refill_delay_ns, REFILL_LATEST_NS));
}

static bool backlog_insert_before(struct event_file *file, struct list *position,
				  const event_desc *desc)
{
	struct waiting_event *event = malloc(sizeof(*event));

	if (!event)
		return false;
	event->desc = *desc;
	event->file = file;
	list_insert_after(position->prev, &event->link);
	list_append(bucket_for(desc->element), &event->in_bucket);
	file->backlog_length++;
	return true;
}

static void post(struct event_source *source, uint32_t type)
{
	event_desc desc = { .element = source->user_handle, .event_type = type };
	struct event_file *file = source->file;

	if (!file)
		return;
	if (file->is_backlogged || !try_send(file, &desc)) {
		if (!backlog_insert_before(file, &file->backlog, &desc)) {
			log_warn("out of memory: an event is lost");
			return;
		}
		advance_backlog(file, SIZE_MAX);
		if (file->refill.deadline_ns == NEVER_NS)
			schedule_refill(file, REFILL_SOON_NS);
	}
	source->posted++;
	source->newest = ++file->posted;
}

/*
 * Returns how many of the source's events the program has read, and optionally removes the unread
 * ones. A socket can only be read in order, so this moves all its events to the backlog, searches
 * them there, and refills the socket.
 */
static uint32_t count_read(const struct event_source *source, bool withdraws_unread)
{
	struct event_file *file = source->file;
	struct list *old_first;
	event_desc desc = { 0 };
	uint32_t count = source->posted;

	if (!count || !file->context)
		return count;
	old_first = file->backlog.next;
	for (size_t left = count_in_socket(file); left && try_receive(file, &desc); left--) {
		bool is_own = count && desc.element == source->user_handle;

		if (backlog_insert_before(file, old_first, &desc))
			continue;
		/*
		 * Out of memory: requeue the event out of order. If it were lost it would count as
		 * read, and the destroy verb would wait for its acknowledgement.
		 */
		count -= is_own;
		if (!is_own || !withdraws_unread)
			try_send(file, &desc);
	}
	list_for_each(node, bucket_for(source->user_handle)) {
		struct waiting_event *event = container_of(node, struct waiting_event, in_bucket);

		if (!count || event->file != file || event->desc.element != source->user_handle)
			continue;
		count--;
		if (withdraws_unread)
			discard(file, &event->link);
	}
	advance_backlog(file, file->drain_count++ < FULL_REFILLS ? SIZE_MAX : EVENTS_PUT_BACK);
	schedule_refill(file, REFILL_LATEST_NS / 8);
	return count;
}

void event_source_open(struct event_source *source, struct event_file *file, uint64_t user_handle)
{
	*source = (struct event_source){ .file = file, .user_handle = user_handle };
	if (file)
		file_hold(&file->file);
}

void event_source_post_completion(struct event_source *source)
{
	post(source, 0);
}

void event_source_post_async(struct event_source *source, enum ibv_event_type type)
{
	post(source, type);
}

bool event_source_has_unread(const struct event_source *source)
{
	const struct event_file *file = source->file;
	uint64_t unread;

	if (!source->posted)
		return false;
	unread = count_in_socket(file) + file->backlog_length;
	return file->posted - unread < source->newest;
}

uint32_t event_source_count_read(const struct event_source *source)
{
	return count_read(source, false);
}

uint32_t event_source_close(struct event_source *source)
{
	uint32_t reported = count_read(source, true);

	if (!source->file)
		return 0;
	file_drop(&source->file->file);
	*source = (struct event_source){ 0 };
	return reported;
}

static void discard_backlog(struct event_file *file)
{
	list_for_each(node, &file->backlog)
		discard(file, node);
	set_backlogged(file, false);
	schedule_refill(file, 0);
}

void event_file_hang_up(struct event_file *file)
{
	descriptor_close_private(&file->sender);
	descriptor_close_private(&file->receiver);
	discard_backlog(file);
	list_remove(&file->context_link);
	file->context = NULL;
}

static void orphan(struct file *file)
{
	struct event_file *events = to_event_file(file);

	/* The parent has the engine's timers, and will deliver the backlog. */
	timer_init(&events->refill, on_refill_timer);
	discard_backlog(events);
	/*
	 * The context's file is older, so its is_orphan is already set. If the child keeps the
	 * context, both processes may read the events, as on Linux.
	 */
	if (events->context && events->context->is_orphan)
		event_file_hang_up(events);
}

static void release(struct file *file)
{
	event_file_hang_up(to_event_file(file));
	free(to_event_file(file));
}

static const struct file_ops event_file_ops = {
	.orphan = orphan,
	.release = release,
};

void event_file_refill(int fd)
{
	struct file *file;

	if (descriptor_ops(fd) != &event_file_ops)
		return;
	engine_enter();
	file = descriptor_file(fd, &event_file_ops);
	if (file)
		advance_backlog(to_event_file(file), SIZE_MAX);
	engine_leave();
}

/* Returns the program's descriptor or -errno. */
static int connect_ends(struct event_file *file)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return descriptor_creation_failed(errno);
	file->sender = private_fd_adopt(ends[1]);
	file->receiver = private_fd_adopt((int)syscall(SYS_fcntl, ends[0], F_DUPFD_CLOEXEC, 0));
	if (file->receiver < 0) {
		descriptor_close_private(&ends[0]);
		return descriptor_creation_failed(EMFILE);
	}
	return descriptor_install(ends[0], &file->file);
}

int event_file_open(struct context *context, enum event_kind kind, struct event_file **file)
{
	struct event_file *made = malloc(sizeof(*made));
	int fd;

	if (!made)
		return -ENOMEM;
	*made = (struct event_file){
		.kind = kind, .context = context, .sender = -1, .receiver = -1
	};
	file_init(&made->file, &event_file_ops);
	list_init(&made->backlog);
	timer_init(&made->refill, on_refill_timer);
	list_append(&context->event_files, &made->context_link);
	fd = connect_ends(made);
	if (fd >= 0)
		*file = made;
	file_drop(&made->file);
	return fd;
}

struct event_file *event_file_find_channel(const struct context *context, int fd)
{
	struct file *file = descriptor_ops(fd) ? descriptor_file(fd, &event_file_ops) : NULL;
	struct event_file *channel = file ? to_event_file(file) : NULL;

	return channel && channel->kind == EVENTS_COMPLETION && channel->context == context
		       ? channel
		       : NULL;
}
