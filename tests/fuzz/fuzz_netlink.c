/* RDMA netlink's requests and addresses. Every reply must be a well-formed message. */
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "fuzz/input.h"
#include "fuzz/live/arena.h"
#include "fuzz/live/machine.h"
#include "kernel/netlink/netlink.h"
#include "support/suite.h"

enum {
	BATCH_LIMIT = 3,
	ATTR_LIMIT = 4,
	BUFFER_SIZE = 8192,
};

struct memory {
	struct iovec parts[2];
	struct sockaddr_nl address;
	socklen_t address_size;
	uint8_t bytes[BUFFER_SIZE];
};

static uint8_t *put_attr(uint8_t *to)
{
	static const char *const names[] = { "uverbs", "rdma_cm", "umad", "" };
	static const uint16_t types[] = { RDMA_NLDEV_ATTR_DEV_INDEX, RDMA_NLDEV_ATTR_PORT_INDEX,
					  RDMA_NLDEV_ATTR_CHARDEV_TYPE };
	struct nlattr attr = { .nla_type = FUZZ_PICK(types) };
	uint32_t number = fuzz_below(attr.nla_type == RDMA_NLDEV_ATTR_DEV_INDEX ? 10 : 2);
	const char *name = attr.nla_type == RDMA_NLDEV_ATTR_CHARDEV_TYPE ? FUZZ_PICK(names) : NULL;
	size_t size = name ? strlen(name) + 1 : sizeof(number);

	attr.nla_len = NLA_HDRLEN + size;
	memcpy(mempcpy(to, &attr, sizeof(attr)), name ? (const void *)name : &number, size);
	return to + NLA_ALIGN(attr.nla_len);
}

static uint8_t *put_request(uint8_t *to)
{
	static const uint16_t commands[] = { RDMA_NLDEV_CMD_GET,         RDMA_NLDEV_CMD_PORT_GET,
					     RDMA_NLDEV_CMD_GET_CHARDEV, RDMA_NLDEV_CMD_SYS_GET,
					     RDMA_NLDEV_CMD_RES_GET,     RDMA_NLDEV_CMD_RES_QP_GET,
					     RDMA_NLDEV_CMD_STAT_GET };
	static const uint16_t flags[] = { 0, NLM_F_ACK, NLM_F_DUMP };
	struct nlmsghdr header = { .nlmsg_type =
					   RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, FUZZ_PICK(commands)) };
	uint8_t *end = to + NLMSG_HDRLEN;

	header.nlmsg_flags = NLM_F_REQUEST | FUZZ_PICK(flags);
	for (unsigned count = fuzz_below(ATTR_LIMIT + 1); count; count--)
		end = put_attr(end);
	header.nlmsg_len = end - to;
	memcpy(to, &header, sizeof(header));
	return end;
}

static void send_batch(int fd, struct memory *memory)
{
	uint8_t *end = memory->bytes;
	size_t size;
	size_t split;

	for (unsigned count = 1 + fuzz_below(BATCH_LIMIT); count; count--)
		end = put_request(end);
	size = end - memory->bytes;
	while (fuzz_one_in(2))
		fuzz_damage_fields(memory->bytes, size);
	if (fuzz_one_in(2)) {
		machine_write(fd, memory->bytes, fuzz_one_in(8) ? fuzz_below(BUFFER_SIZE) : size);
		return;
	}
	split = fuzz_below(size);
	memory->parts[0] = (struct iovec){ memory->bytes, split };
	memory->parts[1] = (struct iovec){ memory->bytes + split, size - split };
	if (fuzz_one_in(4))
		fuzz_damage_fields(memory->parts, sizeof(memory->parts));
	netlink_send(fd, fuzz_one_in(16) ? NULL : memory->parts, ARRAY_SIZE(memory->parts));
}

static void exchange_addresses(int fd, struct memory *memory)
{
	struct sockaddr *address = fuzz_one_in(8) ? pointer_from(arena_hole()) : &memory->address;

	memory->address = (struct sockaddr_nl){ .nl_family = AF_NETLINK };
	fuzz_damage_fields(&memory->address, sizeof(memory->address));
	memory->address_size = fuzz_below(2 * sizeof(memory->address));
	netlink_bind(fd, address, memory->address_size);
	netlink_sender_address(address, memory->address_size, &memory->address_size);
	netlink_own_address(fd, address, &memory->address_size);
}

static void check_replies(int fd)
{
	struct nlmsghdr reply[BUFFER_SIZE / sizeof(struct nlmsghdr)];
	ssize_t size;

	while ((size = recv(fd, reply, sizeof(reply), MSG_DONTWAIT)) > 0) {
		ssize_t offset = NLMSG_HDRLEN;

		netlink_refill(fd);
		assert_int_equal(reply->nlmsg_len, size);
		if (reply->nlmsg_type < NLMSG_MIN_TYPE)
			continue;
		while (offset < size) {
			const struct nlattr *attr = (const void *)((uint8_t *)reply + offset);

			assert_in_range(attr->nla_len, NLA_HDRLEN, size - offset);
			offset += NLA_ALIGN(attr->nla_len);
		}
	}
}

void fuzz_target(void)
{
	const struct run_config *run = machine_start(FABRIC_LINK_LOCAL);
	struct memory *memory = arena_take(sizeof(*memory), 0);
	int fd = netlink_open(run, SOCK_RAW ^ (fuzz_one_in(16) ? fuzz_below(UINT16_MAX) : 0));
	/* Unread replies fill the socket. */
	bool reads_promptly = !fuzz_one_in(8);

	while (fd >= 0 && fuzz_has_more()) {
		if (fuzz_one_in(8))
			exchange_addresses(fd, memory);
		else
			send_batch(fd, memory);
		if (reads_promptly)
			check_replies(fd);
	}
	check_replies(fd);
}
