/* RDMA netlink, in a run with two EFAs. */
#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "support/process_usage.h"
#include "support/suite.h"
#include "support/waiting.h"

enum {
	PORT_ID = 4242,
	SEQUENCE = 9,
};

struct message {
	struct nlmsghdr header;
	uint8_t payload[1024];
};

static int fd;

static struct message request_for(uint16_t command, uint16_t flags)
{
	return (struct message){ .header = {
					 .nlmsg_len = NLMSG_HDRLEN,
					 .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command),
					 .nlmsg_flags = NLM_F_REQUEST | flags,
					 .nlmsg_seq = SEQUENCE,
				 } };
}

static void add(struct message *message, uint16_t type, const void *value, size_t size)
{
	struct nlattr *attr = (void *)((char *)message + message->header.nlmsg_len);

	*attr = (struct nlattr){ NLA_HDRLEN + size, type };
	memcpy(attr + 1, value, size);
	message->header.nlmsg_len += NLA_ALIGN(attr->nla_len);
}

static const void *value_of(const struct message *message, uint16_t type)
{
	const char *end = (const char *)message + message->header.nlmsg_len;
	const struct nlattr *attr = (const void *)message->payload;

	while ((const char *)attr < end && attr->nla_type != type)
		attr = (const void *)((const char *)attr + NLA_ALIGN(attr->nla_len));
	assert_true((const char *)attr < end);
	return attr + 1;
}

static struct message next_reply(void)
{
	struct sockaddr_nl sender = { .nl_pid = 1 };
	socklen_t size = sizeof(sender);
	struct message reply;
	ssize_t length = recvfrom(fd, &reply, sizeof(reply), MSG_DONTWAIT,
				  (struct sockaddr *)&sender, &size);

	assert_true(length > 0);
	assert_int_equal(length, reply.header.nlmsg_len);
	assert_int_equal(size, sizeof(sender));
	assert_int_equal(sender.nl_family, AF_NETLINK);
	assert_int_equal(sender.nl_pid, 0);
	assert_int_equal(reply.header.nlmsg_pid, PORT_ID);
	assert_int_equal(reply.header.nlmsg_seq, SEQUENCE);
	return reply;
}

static struct message ask(const struct message *request)
{
	assert_int_equal(send(fd, request, request->header.nlmsg_len, 0),
			 request->header.nlmsg_len);
	return next_reply();
}

static int error_of(struct message reply)
{
	struct nlmsgerr verdict;

	assert_int_equal(reply.header.nlmsg_type, NLMSG_ERROR);
	memcpy(&verdict, reply.payload, sizeof(verdict));
	return -verdict.error;
}

static struct message ask_for_node(uint32_t index, const char *type)
{
	struct message request = request_for(RDMA_NLDEV_CMD_GET_CHARDEV, 0);

	add(&request, RDMA_NLDEV_ATTR_DEV_INDEX, &index, sizeof(index));
	add(&request, RDMA_NLDEV_ATTR_CHARDEV_TYPE, type, strlen(type) + 1);
	return ask(&request);
}

TEST_CASE(a_dump_lists_each_adapter_and_ends)
{
	struct message request = request_for(RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	struct message reply = ask(&request);

	assert_string_equal(value_of(&reply, RDMA_NLDEV_ATTR_DEV_NAME), "efa_0");
	reply = next_reply();
	assert_string_equal(value_of(&reply, RDMA_NLDEV_ATTR_DEV_NAME), "efa_1");
	assert_int_equal(next_reply().header.nlmsg_type, NLMSG_DONE);
	assert_false(becomes_readable(fd, 0));
}

TEST_CASE(an_adapter_names_its_node_and_driver)
{
	struct message reply = ask_for_node(1, "uverbs");
	const uint64_t number = makedev(231, 193);
	const uint32_t driver = RDMA_DRIVER_EFA;

	assert_string_equal(value_of(&reply, RDMA_NLDEV_ATTR_CHARDEV_NAME), "uverbs1");
	assert_memory_equal(value_of(&reply, RDMA_NLDEV_ATTR_CHARDEV), &number, sizeof(number));
	assert_memory_equal(value_of(&reply, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID), &driver,
			    sizeof(driver));
}

TEST_CASE(an_adapters_one_port_is_active)
{
	struct message request = request_for(RDMA_NLDEV_CMD_PORT_GET, 0);
	const uint32_t one = 1;
	struct message reply;

	add(&request, RDMA_NLDEV_ATTR_DEV_INDEX, &one, sizeof(one));
	assert_int_equal(error_of(ask(&request)), EINVAL);
	add(&request, RDMA_NLDEV_ATTR_PORT_INDEX, &one, sizeof(one));
	reply = ask(&request);
	assert_string_equal(value_of(&reply, RDMA_NLDEV_ATTR_DEV_NAME), "efa_1");
	assert_int_equal(*(const uint8_t *)value_of(&reply, RDMA_NLDEV_ATTR_PORT_STATE),
			 IBV_PORT_ACTIVE);
}

TEST_CASE(refusals_and_acknowledgements_come_as_messages)
{
	struct message unmodelled = request_for(RDMA_NLDEV_CMD_NEWLINK, 0);
	struct message acknowledged = request_for(RDMA_NLDEV_CMD_SYS_GET, NLM_F_ACK);

	assert_int_equal(error_of(ask_for_node(2, "uverbs")), EINVAL);
	assert_int_equal(error_of(ask_for_node(0, "umad")), ENOENT);
	assert_int_equal(error_of(ask(&unmodelled)), EOPNOTSUPP);
	assert_int_equal(ask(&acknowledged).header.nlmsg_type, acknowledged.header.nlmsg_type);
	assert_int_equal(error_of(next_reply()), 0);
}

TEST_CASE(lengths_that_overrun_the_message_are_not_believed)
{
	struct message request = request_for(RDMA_NLDEV_CMD_GET, 0);
	struct nlattr *attr = (void *)request.payload;
	const uint32_t index = 0;

	add(&request, RDMA_NLDEV_ATTR_DEV_INDEX, &index, sizeof(index));
	assert_int_equal(write(fd, &request, NLMSG_HDRLEN), NLMSG_HDRLEN);
	assert_false(becomes_readable(fd, 0));
	attr->nla_len = 500;
	assert_int_equal(error_of(ask(&request)), EINVAL);
}

TEST_CASE(a_message_without_its_list_of_parts_is_a_fault)
{
	assert_fails(sendmsg(fd, &(struct msghdr){ .msg_iovlen = 2 }, 0), EFAULT);
}

/* The replies to so many are more than the socket holds at once. */
TEST_CASE(long_dumps_arrive_whole_by_any_call)
{
	enum {
		DUMPS = 2000,
		REPLIES_EACH = 3
	};
	struct message request = request_for(RDMA_NLDEV_CMD_GET, NLM_F_DUMP);
	struct message reply;

	for (int i = 0; i < DUMPS; i++)
		assert_int_equal(send(fd, &request, NLMSG_HDRLEN, 0), NLMSG_HDRLEN);
	for (int i = 0; i < DUMPS * REPLIES_EACH; i++) {
		assert_true(becomes_readable(fd, 0));
		assert_true((i < DUMPS ? recv(fd, &reply, sizeof(reply), 0)
				       : recvfrom(fd, &reply, sizeof(reply), 0, NULL, NULL)) > 0);
		assert_int_equal(reply.header.nlmsg_type == NLMSG_DONE,
				 i % REPLIES_EACH == REPLIES_EACH - 1);
	}
	assert_false(becomes_readable(fd, 0));
}

TEST_CASE(a_client_that_never_reads_is_not_blocked)
{
	struct message request = request_for(RDMA_NLDEV_CMD_SYS_GET, 0);
	int descriptors = count_descriptors();
	int deaf = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);

	wait_until(send(deaf, &request, NLMSG_HDRLEN, 0) < 0);
	assert_int_equal(errno, ENOBUFS);
	close(deaf);
	assert_int_equal(count_descriptors(), descriptors);
}

static int open_socket(NO_STATE)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_pid = PORT_ID };

	fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	return fd < 0 ? -1 : bind(fd, (struct sockaddr *)&address, sizeof(address));
}

int main(void)
{
	return run_test_cases(NULL, open_socket);
}
