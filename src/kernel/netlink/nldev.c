#include "kernel/netlink/nldev.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <sys/socket.h>

#include "kernel/faults/injector.h"
#include "kernel/fs/device_node.h"
#include "util/log.h"

enum {
	REPLY_PAYLOAD_LIMIT = 512,
	SYS_ATTR_COPY_ON_FORK = 93, /* newer than some distributions' headers */
};

struct exchange {
	const struct run_config *run;
	const struct nldev_client *client;
	const struct nlmsghdr *request;
};

struct reply {
	struct nlmsghdr header;
	uint8_t payload[REPLY_PAYLOAD_LIMIT];
	size_t used;
};

static void append(struct reply *reply, const void *bytes, size_t size)
{
	assert(reply->used + NLA_ALIGN(size) <= sizeof(reply->payload));
	memcpy(reply->payload + reply->used, bytes, size);
	reply->used += NLA_ALIGN(size);
}

static void put(struct reply *reply, uint16_t type, const void *value, size_t size)
{
	struct nlattr attr = { .nla_len = NLA_HDRLEN + size, .nla_type = type };

	append(reply, &attr, sizeof(attr));
	append(reply, value, size);
}

#define put_number(reply, type, width, value) put(reply, type, &(width){ value }, sizeof(width))

static void put_string(struct reply *reply, uint16_t type, const char *value)
{
	put(reply, type, value, strlen(value) + 1);
}

static int send_reply(const struct exchange *exchange, struct reply *reply, uint16_t type,
		      uint16_t flags)
{
	reply->header = (struct nlmsghdr){
		.nlmsg_len = NLMSG_LENGTH(reply->used),
		.nlmsg_type = type,
		.nlmsg_flags = flags,
		.nlmsg_seq = exchange->request->nlmsg_seq,
		.nlmsg_pid = exchange->client->port_id,
	};
	if (send(exchange->client->fd, reply, reply->header.nlmsg_len,
		 MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return -ENOBUFS;
	return 0;
}

/* The value of the request's attribute, and its size. NULL if there is none. */
static const void *find_attr(const struct nlmsghdr *request, uint16_t type, size_t *size)
{
	size_t offset = NLMSG_HDRLEN;

	while (offset + NLA_HDRLEN <= request->nlmsg_len) {
		const struct nlattr *attr = (const void *)((const char *)request + offset);

		if (attr->nla_len < NLA_HDRLEN || offset + attr->nla_len > request->nlmsg_len)
			break;
		if ((attr->nla_type & NLA_TYPE_MASK) == type) {
			*size = attr->nla_len - NLA_HDRLEN;
			return attr + 1;
		}
		offset += NLA_ALIGN(attr->nla_len);
	}
	return NULL;
}

static const struct nic_config *find_device(const struct exchange *exchange)
{
	size_t size = 0;
	const uint32_t *index = find_attr(exchange->request, RDMA_NLDEV_ATTR_DEV_INDEX, &size);

	if (!index || size != sizeof(*index) || *index >= exchange->run->device_count)
		return NULL;
	return &exchange->run->devices[*index];
}

static int send_device(const struct exchange *exchange, const struct nic_config *config,
		       uint16_t flags)
{
	struct nic_identity identity;
	struct reply reply = { 0 };

	config->model->identify(config, &identity);
	put_number(&reply, RDMA_NLDEV_ATTR_DEV_INDEX, uint32_t, config->position);
	put_string(&reply, RDMA_NLDEV_ATTR_DEV_NAME, config->name);
	put_number(&reply, RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t, ONLY_PORT);
	put_string(&reply, RDMA_NLDEV_ATTR_FW_VERSION, identity.firmware_version);
	put_number(&reply, RDMA_NLDEV_ATTR_NODE_GUID, uint64_t, identity.node_guid);
	put_number(&reply, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, uint64_t, identity.system_guid);
	put_number(&reply, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, uint8_t, identity.node_type);
	return send_reply(exchange, &reply, exchange->request->nlmsg_type, flags);
}

static int dump_devices(const struct exchange *exchange)
{
	struct reply done = { .used = sizeof(int) }; /* an error code of 0 */
	int err = 0;

	for (unsigned i = 0; !err && i < exchange->run->device_count; i++)
		err = send_device(exchange, &exchange->run->devices[i], NLM_F_MULTI);
	return err ? err : send_reply(exchange, &done, NLMSG_DONE, NLM_F_MULTI);
}

static int get_device(const struct exchange *exchange)
{
	const struct nic_config *config = find_device(exchange);

	return config ? send_device(exchange, config, 0) : -EINVAL;
}

static int get_port(const struct exchange *exchange)
{
	const struct nic_config *config = find_device(exchange);
	size_t size = 0;
	const uint32_t *port = find_attr(exchange->request, RDMA_NLDEV_ATTR_PORT_INDEX, &size);
	struct reply reply = { 0 };
	struct port_condition condition;

	if (!config || !port || size != sizeof(*port) || *port != ONLY_PORT)
		return -EINVAL;
	condition = injector_look_up_port(config);
	put_number(&reply, RDMA_NLDEV_ATTR_DEV_INDEX, uint32_t, config->position);
	put_string(&reply, RDMA_NLDEV_ATTR_DEV_NAME, config->name);
	put_number(&reply, RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t, ONLY_PORT);
	put_number(&reply, RDMA_NLDEV_ATTR_PORT_STATE, uint8_t, condition.state);
	put_number(&reply, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, uint8_t, condition.physical_state);
	return send_reply(exchange, &reply, exchange->request->nlmsg_type, 0);
}

static int get_connection_manager(const struct exchange *exchange)
{
	struct reply reply = { 0 };

	put_number(&reply, RDMA_NLDEV_ATTR_CHARDEV, uint64_t, CM_NODE_NUMBER);
	put_number(&reply, RDMA_NLDEV_ATTR_CHARDEV_ABI, uint64_t, RDMA_USER_CM_ABI_VERSION);
	put_string(&reply, RDMA_NLDEV_ATTR_CHARDEV_NAME, CM_NODE_NAME);
	return send_reply(exchange, &reply, exchange->request->nlmsg_type, 0);
}

static int get_character_device(const struct exchange *exchange)
{
	const struct nic_config *config = find_device(exchange);
	size_t size = 0;
	const char *type = find_attr(exchange->request, RDMA_NLDEV_ATTR_CHARDEV_TYPE, &size);
	struct nic_identity identity;
	char name[NIC_NAME_SIZE];
	struct reply reply = { 0 };

	if (!type || !memchr(type, '\0', size))
		return -EINVAL;
	if (strcmp(type, CM_NODE_NAME) == 0)
		return get_connection_manager(exchange);
	if (strcmp(type, DEVICE_NODE_PREFIX) != 0)
		return -ENOENT;
	if (!config)
		return -EINVAL;
	config->model->identify(config, &identity);
	(void)snprintf(name, sizeof(name), DEVICE_NODE_FORMAT, config->position);
	put_number(&reply, RDMA_NLDEV_ATTR_CHARDEV, uint64_t, device_node_number(config));
	put_number(&reply, RDMA_NLDEV_ATTR_CHARDEV_ABI, uint64_t, identity.driver_abi_version);
	put_string(&reply, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	put_number(&reply, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, uint32_t, identity.driver_id);
	return send_reply(exchange, &reply, exchange->request->nlmsg_type, 0);
}

/* The device reaches memory by its virtual address, so fork() cannot take a page from it. */
static int get_system(const struct exchange *exchange)
{
	struct reply reply = { 0 };

	put_number(&reply, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, uint8_t, 1); /* shared */
	put_number(&reply, SYS_ATTR_COPY_ON_FORK, uint8_t, 1);
	return send_reply(exchange, &reply, exchange->request->nlmsg_type, 0);
}

static int dispatch(const struct exchange *exchange)
{
	switch (exchange->request->nlmsg_type) {
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET):
		return get_device(exchange);
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET):
		return get_port(exchange);
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET_CHARDEV):
		return get_character_device(exchange);
	case RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_SYS_GET):
		return get_system(exchange);
	default:
		return refuse(EOPNOTSUPP, "RDMA netlink request %#x is not supported",
			      exchange->request->nlmsg_type);
	}
}

int nldev_answer(const struct run_config *run, const struct nldev_client *client,
		 const struct nlmsghdr *request)
{
	const struct exchange exchange = { run, client, request };
	struct nlmsgerr ack = { .msg = *request };
	struct reply reply = { 0 };

	if (request->nlmsg_type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET) &&
	    (request->nlmsg_flags & NLM_F_DUMP))
		return dump_devices(&exchange);
	ack.error = dispatch(&exchange);
	if (!ack.error && !(request->nlmsg_flags & NLM_F_ACK))
		return 0;
	append(&reply, &ack, sizeof(ack));
	return send_reply(&exchange, &reply, NLMSG_ERROR, NLM_F_CAPPED);
}
