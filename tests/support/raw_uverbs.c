/* The write() form of uverbs commands: a header, the core's part, then the driver's. */
#include "support/raw_uverbs.h"

#include <fcntl.h>
#include <unistd.h>

#include "support/suite.h"

static void close_descriptor(void *fd)
{
	close(*(int *)fd);
}

static int close_later(int fd)
{
	int *kept = suite_alloc(sizeof(*kept));

	assert_true(fd >= 0);
	*kept = fd;
	suite_defer(close_descriptor, kept);
	return fd;
}

int raw_open(void)
{
	return close_later(open("/dev/infiniband/uverbs0", O_RDWR | O_CLOEXEC));
}

int raw_execute(int fd, uint32_t command, struct driver_data core, struct driver_data driver)
{
	struct ib_uverbs_cmd_hdr header = { .command = command };
	size_t request_size = sizeof(header) + core.request_size + driver.request_size;
	size_t reply_size = core.reply_size + driver.reply_size;
	uint8_t *request = suite_alloc(request_size);
	uint8_t *reply = suite_alloc(reply_size);
	uint64_t reply_address = (uintptr_t)reply;

	header.in_words = (uint16_t)(request_size / 4);
	header.out_words = (uint16_t)(reply_size / 4);
	memcpy(request, &header, sizeof(header));
	memcpy(request + sizeof(header), core.request, core.request_size);
	memcpy(request + sizeof(header), &reply_address, sizeof(reply_address));
	memcpy(request + sizeof(header) + core.request_size, driver.request, driver.request_size);
	if (write(fd, request, request_size) < 0)
		return errno;
	memcpy(core.reply, reply, core.reply_size);
	memcpy(driver.reply, reply + core.reply_size, driver.reply_size);
	return 0;
}

int raw_get_context(int fd, struct driver_data data)
{
	struct ib_uverbs_get_context request = { 0 };
	struct ib_uverbs_get_context_resp reply = { 0 };
	struct driver_data core = { &request, sizeof(request), &reply, sizeof(reply) };
	int err = raw_execute(fd, IB_USER_VERBS_CMD_GET_CONTEXT, core, data);

	if (!err)
		close_later((int)reply.async_fd);
	return err;
}

int raw_create_cq(int fd, uint32_t depth, struct driver_data data)
{
	struct ib_uverbs_create_cq request = { .cqe = depth, .comp_channel = -1 };
	struct ib_uverbs_create_cq_resp reply;
	struct driver_data core = { &request, sizeof(request), &reply, sizeof(reply) };

	return raw_execute(fd, IB_USER_VERBS_CMD_CREATE_CQ, core, data);
}
