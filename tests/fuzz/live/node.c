#include "fuzz/live/node.h"

#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <sys/mman.h>

#include "fuzz/input.h"
#include "fuzz/live/arena.h"
#include "fuzz/live/machine.h"
#include "kernel/uverbs/command.h"
#include "kernel/uverbs/object.h"
#include "kernel/uverbs/uverbs.h"
#include "support/suite.h"

enum {
	BUFFER_SIZE = 2048,
	HEAD_ROOM = 256, /* before a request, for either form's headers */
	LEGACY_WORD = 4,
	EXTENDED_WORD = 8,
};

/* The driver's part follows the core's, in the request and in the reply. */
struct sizes {
	size_t request;
	size_t driver_request;
	size_t reply;
	size_t driver_reply;
};

void node_open(struct node *node, const struct nic_config *config, uint32_t driver_id)
{
	*node = (struct node){
		.fd = context_open(config, O_RDWR | O_CLOEXEC),
		.driver_id = driver_id,
		.request = (uint8_t *)arena_take(HEAD_ROOM + BUFFER_SIZE, 0) + HEAD_ROOM,
		.reply = arena_take(BUFFER_SIZE, 0),
	};
	assert_true(node->fd >= 0);
}

static bool decide_to_harm(struct node *node, enum node_harm harm, unsigned odds)
{
	bool is_harmed = node->harm >= harm && fuzz_one_in(odds);

	node->was_harmed |= is_harmed;
	return is_harmed;
}

static void harm_size(struct sizes *sizes)
{
	size_t *all[] = { &sizes->request, &sizes->driver_request, &sizes->reply,
			  &sizes->driver_reply };
	size_t *size = FUZZ_PICK(all);

	*size = LEGACY_WORD * fuzz_below(*size / LEGACY_WORD + 5);
}

static bool write_command(struct node *node, uint32_t number, struct sizes sizes)
{
	size_t request_size = sizes.request + sizes.driver_request;
	size_t reply_size = sizes.reply + sizes.driver_reply;
	bool is_extended = number & IB_USER_VERBS_CMD_FLAG_EXTENDED;
	struct {
		struct ib_uverbs_cmd_hdr base;
		struct ib_uverbs_ex_cmd_hdr extension;
	} head = {
		{ number, sizes.request / EXTENDED_WORD, sizes.reply / EXTENDED_WORD },
		{ reply_size ? (uintptr_t)node->reply : 0, sizes.driver_request / EXTENDED_WORD,
		  sizes.driver_reply / EXTENDED_WORD, 0 },
	};
	size_t head_size = is_extended ? sizeof(head) : sizeof(head.base);
	size_t size = head_size + request_size;

	if (!is_extended) {
		head.base.in_words = size / LEGACY_WORD;
		head.base.out_words = reply_size / LEGACY_WORD;
	}
	if (decide_to_harm(node, HARM_ANYTHING, 16))
		fuzz_damage_fields(&head, head_size);
	if (decide_to_harm(node, HARM_ANYTHING, 32))
		size = fuzz_below(size + LEGACY_WORD);
	return machine_write(node->fd, memcpy(node->request - head_size, &head, head_size), size) >=
	       0;
}

static bool call(struct node *node, uint16_t object, uint16_t method,
		 const struct ib_uverbs_attr *attrs, unsigned count)
{
	struct ib_uverbs_ioctl_hdr *header = (void *)(node->request - HEAD_ROOM);
	int err;

	*header = (struct ib_uverbs_ioctl_hdr){ .length = sizeof(*header) + count * sizeof(*attrs),
						.object_id = object,
						.method_id = method,
						.num_attrs = count,
						.driver_id = node->driver_id };
	memcpy(header->attrs, attrs, count * sizeof(*attrs));
	if (decide_to_harm(node, HARM_ANYTHING, 8))
		fuzz_damage_fields(header, header->length);
	err = uverbs_ioctl(node->fd, header);
	assert_in_range(-err, 0, EHWPOISON);
	return !err;
}

static struct ib_uverbs_attr attr_for(uint16_t id, const uint8_t *bytes, size_t size)
{
	struct ib_uverbs_attr attr = { .attr_id = id, .len = size, .data = (uintptr_t)bytes };

	if (size <= sizeof(attr.data) && (id == UVERBS_ATTR_CORE_IN || id == UVERBS_ATTR_UHW_IN))
		memcpy(&attr.data, bytes, size);
	return attr;
}

static bool invoke_command(struct node *node, uint32_t number, struct sizes sizes)
{
	const struct ib_uverbs_attr attrs[] = {
		{ .attr_id = UVERBS_ATTR_WRITE_CMD,
		  .flags = UVERBS_ATTR_F_MANDATORY,
		  .data = number },
		attr_for(UVERBS_ATTR_CORE_IN, node->request, sizes.request),
		attr_for(UVERBS_ATTR_CORE_OUT, node->reply, sizes.reply),
		attr_for(UVERBS_ATTR_UHW_IN, node->request + sizes.request, sizes.driver_request),
		attr_for(UVERBS_ATTR_UHW_OUT, node->reply + sizes.reply, sizes.driver_reply),
	};

	return call(node, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_INVOKE_WRITE, attrs,
		    ARRAY_SIZE(attrs));
}

/* Through an ioctl, a list comes in the core's buffers. */
static struct sizes join_list(uint32_t number, struct sizes sizes)
{
	const struct command_spec *spec;

	if (command_find(number, &spec) || !spec->has_list)
		return sizes;
	return (struct sizes){ .request = sizes.request + sizes.driver_request,
			       .reply = sizes.reply + sizes.driver_reply };
}

static void copy(void *to, const void *from, size_t size)
{
	if (size)
		memcpy(to, from, size);
}

bool node_command(struct node *node, uint32_t number, struct driver_data core,
		  struct driver_data driver)
{
	struct sizes sizes = { core.request_size, driver.request_size, core.reply_size,
			       driver.reply_size };
	uint32_t objects = object_handles.used;
	bool has_worked;

	node->was_harmed = false;
	if (decide_to_harm(node, HARM_ANYTHING, 16))
		harm_size(&sizes);
	memset(node->request, 0, BUFFER_SIZE);
	memset(node->reply, 0, BUFFER_SIZE);
	copy(node->request, core.request, core.request_size);
	copy(node->request + sizes.request, driver.request, driver.request_size);
	if (core.reply_size && !(number & IB_USER_VERBS_CMD_FLAG_EXTENDED))
		memcpy(node->request, &node->reply, sizeof(node->reply));
	for (unsigned odds = 4; decide_to_harm(node, HARM_FIELDS, odds); odds = 3)
		fuzz_damage_fields(node->request, sizes.request + sizes.driver_request);
	has_worked = node->harm && fuzz_one_in(2)
			     ? invoke_command(node, number, join_list(number, sizes))
			     : write_command(node, number, sizes);
	assert_true(has_worked || object_handles.used == objects);
	copy(core.reply, node->reply, core.reply_size);
	copy(driver.reply, node->reply + sizes.reply, driver.reply_size);
	return has_worked;
}

uint32_t node_method(struct node *node, uint16_t object, uint16_t method,
		     const struct ib_uverbs_attr *attrs, unsigned count)
{
	struct ib_uverbs_attr *placed = memcpy(node->request, attrs, count * sizeof(*attrs));

	for (unsigned i = 0; i < count; i++)
		if (placed[i].len && !placed[i].data)
			placed[i].data = (uintptr_t)node->reply + i * sizeof(uint64_t);
	if (decide_to_harm(node, HARM_FIELDS, 2))
		fuzz_damage_fields(placed, count * sizeof(*attrs));
	if (!call(node, object, method, placed, count))
		return UINT32_MAX;
	return (uint32_t)((struct ib_uverbs_ioctl_hdr *)(node->request - HEAD_ROOM))->attrs[0].data;
}

static void unmap(void *pages)
{
	munmap(((struct iovec *)pages)->iov_base, ((struct iovec *)pages)->iov_len);
}

void *node_map(const struct node *node, uint64_t key, size_t size)
{
	struct iovec *pages = suite_alloc(sizeof(*pages));

	*pages = (struct iovec){
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, node->fd, (off_t)key), size
	};
	assert_ptr_not_equal(pages->iov_base, MAP_FAILED);
	suite_defer(unmap, pages);
	return pages->iov_base;
}
