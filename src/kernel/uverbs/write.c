/* Commands that arrive through write(): a header, then the core's request, then the driver's. */
#include <errno.h>

#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/command.h"
#include "kernel/uverbs/uverbs.h"
#include "util/log.h"

/* The units in which headers count. */
enum {
	LEGACY_WORD = 4,
	EXTENDED_WORD = 8,
};

/* Cuts up to `size` bytes from the front of `rest`. */
static struct user_buffer take(struct user_buffer *rest, size_t size)
{
	struct user_buffer front = { rest->address, MIN_OF(size, rest->size) };

	rest->address += front.size;
	rest->size -= front.size;
	return front;
}

static int take_header(struct user_buffer *rest, void *header, size_t size)
{
	if (rest->size < size)
		return refuse(EINVAL, "a command ends inside its header");
	return user_read(header, take(rest, size).address, size);
}

static int check_length(const struct command_spec *spec, size_t announced, size_t written)
{
	if (announced != written)
		return refuse(EINVAL, "%s: the header announces %zu bytes, but %zu were written",
			      spec->name, announced, written);
	return 0;
}

/* The driver's parts start where the core's structures end, and the request points to the reply. */
static int locate_legacy(const struct command_spec *spec, const struct ib_uverbs_cmd_hdr *header,
			 struct user_buffer rest, struct command_buffers *buffers)
{
	struct user_buffer replies = { .size = header->out_words * LEGACY_WORD };
	int err = check_length(spec, header->in_words * LEGACY_WORD, sizeof(*header) + rest.size);

	if (err)
		return err;
	buffers->request = take(&rest, spec->request_size);
	buffers->driver_request = rest;
	if (!spec->reply_size || buffers->request.size < sizeof(replies.address))
		return 0;
	err = user_read(&replies.address, buffers->request.address, sizeof(replies.address));
	buffers->reply = take(&replies, spec->reply_size);
	buffers->driver_reply = replies;
	return err;
}

static int locate_extended(const struct command_spec *spec, const struct ib_uverbs_cmd_hdr *header,
			   struct user_buffer rest, struct command_buffers *buffers)
{
	struct ib_uverbs_ex_cmd_hdr extension;
	struct user_buffer replies;
	int err = take_header(&rest, &extension, sizeof(extension));

	if (!err)
		err = check_length(spec,
				   (header->in_words + extension.provider_in_words) * EXTENDED_WORD,
				   rest.size);
	if (err)
		return err;
	replies.address = extension.response;
	replies.size = (header->out_words + extension.provider_out_words) * EXTENDED_WORD;
	if (extension.cmd_hdr_reserved)
		return refuse(EINVAL, "%s: the header's reserved field is set", spec->name);
	if (!replies.address != !replies.size)
		return refuse(EINVAL, "%s: a reply needs both an address and a size", spec->name);
	buffers->request = take(&rest, header->in_words * EXTENDED_WORD);
	buffers->driver_request = rest;
	buffers->reply = take(&replies, header->out_words * EXTENDED_WORD);
	buffers->driver_reply = replies;
	return 0;
}

ssize_t uverbs_write(int fd, const void *bytes, size_t size)
{
	struct user_buffer rest = { (uintptr_t)bytes, size };
	struct command_buffers buffers = { 0 };
	struct ib_uverbs_cmd_hdr header;
	const struct command_spec *spec;
	int err = take_header(&rest, &header, sizeof(header));

	if (!err)
		err = command_find(header.command, &spec);
	if (err)
		return err;
	if (header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		err = locate_extended(spec, &header, rest, &buffers);
	else
		err = locate_legacy(spec, &header, rest, &buffers);
	if (!err)
		err = command_execute(fd, NULL, spec, &buffers);
	return err ? err : (ssize_t)size;
}
