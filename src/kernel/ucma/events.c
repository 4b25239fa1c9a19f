/*
 * A channel's queue of events. Devices post from the program's data path, where a libc call could
 * be a cancellation point, so system calls are made directly.
 */
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kernel/ucma/commands.h"

static void enqueue(struct cm_channel *channel, struct ucma_event *uevent)
{
	int saved_errno = errno;

	list_append(&channel->events, &uevent->in_channel);
	if (!channel->is_signaled)
		channel->is_signaled = syscall(SYS_sendto, channel->sender, "", 1,
					       MSG_DONTWAIT | MSG_NOSIGNAL, NULL, 0) == 1;
	errno = saved_errno;
}

void cm_channel_update_readable(struct cm_channel *channel, int fd)
{
	char signal_byte;

	if (!channel->is_signaled || !list_is_empty(&channel->events))
		return;
	(void)syscall(SYS_recvfrom, fd, &signal_byte, 1, MSG_DONTWAIT, NULL, NULL);
	channel->is_signaled = false;
}

struct ucma_event *cm_post(struct cm_id *id, enum ucma_event_type type, int status)
{
	struct ucma_event *uevent;

	if (!id->user_handle)
		return NULL;
	uevent = calloc(1, sizeof(*uevent));
	if (!uevent && !id->spare_uevent.id)
		uevent = &id->spare_uevent;
	if (!uevent) {
		log_warn("out of memory: an rdma_cm event is lost");
		return NULL;
	}
	uevent->id = id;
	uevent->event.uid = id->user_handle;
	uevent->event.id = id->handle;
	uevent->event.event = type;
	uevent->event.status = status;
	list_append(&id->events, &uevent->in_id);
	enqueue(id->channel, uevent);
	return uevent;
}

void ucma_event_free(struct ucma_event *uevent)
{
	list_remove(&uevent->in_channel);
	list_remove(&uevent->in_id);
	if (uevent == &uevent->id->spare_uevent)
		*uevent = (struct ucma_event){ 0 };
	else
		free(uevent);
}

bool cm_channel_take(struct cm_channel *channel, struct rdma_ucm_event_resp *event)
{
	struct ucma_event *uevent;

	if (list_is_empty(&channel->events))
		return false;
	uevent = container_of(channel->events.next, struct ucma_event, in_channel);
	*event = uevent->event;
	uevent->id->history.last[uevent->id->history.reported++ % CM_LAST_EVENT_COUNT] =
		(uint8_t)event->event;
	if (uevent->membership)
		uevent->membership->events_reported++;
	if (uevent->new_id) {
		uevent->id->backlog_room++;
		cm_channel_adopt(channel, uevent->new_id);
	}
	ucma_event_free(uevent);
	return true;
}

void cm_channel_adopt(struct cm_channel *channel, struct cm_id *id)
{
	id->channel = channel;
	list_remove(&id->in_channel);
	list_append(&channel->ids, &id->in_channel);
	list_for_each(node, &id->events) {
		struct ucma_event *uevent = container_of(node, struct ucma_event, in_id);

		list_remove(&uevent->in_channel);
		enqueue(channel, uevent);
	}
}

int ucma_write_event(struct ucma_call *call)
{
	const struct ucma_write_event *command = &call->in.write_event;
	struct ucma_event *uevent;

	if (command->event != UCMA_USER && command->event != UCMA_INTERNAL)
		return refuse(EINVAL, "a program cannot write rdma_cm event %u", command->event);
	uevent = cm_post(call->id, command->event, (int)command->status);
	if (!uevent)
		return call->id->user_handle ? -ENOMEM : refuse_state(call->id, "have events");
	memcpy(&uevent->event.param, &command->argument, sizeof(command->argument));
	return 0;
}
