/*
 * A channel's queue of events. Devices post from the program's data path, where a libc call could
 * be a cancellation point, so system calls are made directly.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/ucma/commands.h"

static void enqueue(struct cm_channel *channel, struct cm_notice *notice)
{
	int saved_errno = errno;

	list_append(&channel->events, &notice->in_channel);
	if (!channel->is_signaled)
		channel->is_signaled = syscall(SYS_sendto, channel->sender, "", 1,
					       MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) == 1;
	errno = saved_errno;
}

void cm_channel_settle(struct cm_channel *channel, int fd)
{
	char signal_byte;

	if (!channel->is_signaled || !list_is_empty(&channel->events))
		return;
	(void)syscall(SYS_recvfrom, fd, &signal_byte, 1, MSG_DONTWAIT, NULL, NULL);
	channel->is_signaled = false;
}

struct cm_notice *cm_post(struct cm_id *id, enum ucma_event_type type, int status)
{
	struct cm_notice *notice;

	if (!id->user_handle)
		return NULL;
	notice = calloc(1, sizeof(*notice));
	if (!notice && !id->spare_notice.id)
		notice = &id->spare_notice;
	if (!notice) {
		log_warn("out of memory: an rdma_cm event is lost");
		return NULL;
	}
	notice->id = id;
	notice->event.uid = id->user_handle;
	notice->event.id = id->handle;
	notice->event.event = type;
	notice->event.status = status;
	list_append(&id->events, &notice->in_id);
	enqueue(id->channel, notice);
	return notice;
}

void cm_notice_free(struct cm_notice *notice)
{
	list_remove(&notice->in_channel);
	list_remove(&notice->in_id);
	if (notice == &notice->id->spare_notice)
		*notice = (struct cm_notice){ 0 };
	else
		free(notice);
}

bool cm_channel_take(struct cm_channel *channel, struct rdma_ucm_event_resp *event)
{
	struct cm_notice *notice;

	if (list_is_empty(&channel->events))
		return false;
	notice = container_of(channel->events.next, struct cm_notice, in_channel);
	*event = notice->event;
	notice->id->events_reported++;
	if (notice->membership)
		notice->membership->events_reported++;
	if (notice->newcomer) {
		notice->id->backlog_room++;
		cm_channel_adopt(channel, notice->newcomer);
	}
	cm_notice_free(notice);
	return true;
}

void cm_channel_adopt(struct cm_channel *channel, struct cm_id *id)
{
	id->channel = channel;
	list_remove(&id->in_channel);
	list_append(&channel->ids, &id->in_channel);
	list_for_each(node, &id->events) {
		struct cm_notice *notice = container_of(node, struct cm_notice, in_id);

		list_remove(&notice->in_channel);
		enqueue(channel, notice);
	}
}

int ucma_write_event(struct ucma_call *call)
{
	const struct ucma_write_event *command = &call->in.write_event;
	struct cm_notice *notice;

	if (command->event != UCMA_USER && command->event != UCMA_INTERNAL)
		return refuse(EINVAL, "a program cannot write rdma_cm event %u", command->event);
	notice = cm_post(call->id, command->event, (int)command->status);
	if (!notice)
		return call->id->user_handle ? -ENOMEM : refuse_state(call->id, "have events");
	memcpy(&notice->event.param, &command->argument, sizeof(command->argument));
	return 0;
}
