#include "kernel/netlink/nldev.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <net/if.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rdma_user_cm.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel/faults/injector.h"
#include "kernel/fs/device_node.h"
#include "kernel/netlink/resources.h"
#include "util/log.h"

#define DEFAULT_SUBNET_PREFIX UINT64_C(0xfe80000000000000)

enum {
	SYS_ATTR_COPY_ON_FORK = 93 /* newer than some distributions' headers */
};

static const char *protocol_of(const struct nic_identity *identity)
{
	if (identity->link_layer == IBV_LINK_LAYER_ETHERNET)
		return "roce";
	return identity->address.network == FABRIC_NETWORK_OMNI_PATH ? "opa" : NULL;
}

static int send_device(struct exchange *exchange, const struct nic_config *config)
{
	struct nic_identity identity;

	config->model->identify(config, &identity);
	reply_put_device(exchange, config);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t, ONLY_PORT);
	if (identity.firmware_version[0])
		reply_put_string(exchange, RDMA_NLDEV_ATTR_FW_VERSION, identity.firmware_version);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_NODE_GUID, uint64_t, identity.node_guid);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID, uint64_t, identity.system_guid);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, uint8_t, identity.node_type);
	if (protocol_of(&identity))
		reply_put_string(exchange, RDMA_NLDEV_ATTR_DEV_PROTOCOL, protocol_of(&identity));
	return reply_send(exchange);
}

static void put_link_addresses(struct exchange *exchange, const struct nic_identity *identity)
{
	if (identity->link_layer == IBV_LINK_LAYER_INFINIBAND) {
		reply_put_number(exchange, RDMA_NLDEV_ATTR_CAP_FLAGS, uint64_t,
				 identity->port_capabilities);
		reply_put_number(exchange, RDMA_NLDEV_ATTR_SUBNET_PREFIX, uint64_t,
				 DEFAULT_SUBNET_PREFIX);
		reply_put_number(exchange, RDMA_NLDEV_ATTR_LID, uint32_t, identity->lid);
		reply_put_number(exchange, RDMA_NLDEV_ATTR_SM_LID, uint32_t, 0);
		reply_put_number(exchange, RDMA_NLDEV_ATTR_LMC, uint8_t, identity->lmc);
	} else if (identity->netdev) {
		reply_put_number(exchange, RDMA_NLDEV_ATTR_NDEV_INDEX, uint32_t,
				 if_nametoindex(identity->netdev));
		reply_put_string(exchange, RDMA_NLDEV_ATTR_NDEV_NAME, identity->netdev);
	}
}

static int send_port(struct exchange *exchange, const struct nic_config *config)
{
	const struct port_condition condition = injector_look_up_port(config);
	struct nic_identity identity;

	config->model->identify(config, &identity);
	reply_put_device(exchange, config);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t, ONLY_PORT);
	put_link_addresses(exchange, &identity);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_PORT_STATE, uint8_t, condition.state);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, uint8_t,
			 condition.physical_state);
	return reply_send(exchange);
}

static int get_connection_manager(struct exchange *exchange)
{
	reply_put_number(exchange, RDMA_NLDEV_ATTR_CHARDEV, uint64_t, CM_NODE_NUMBER);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_CHARDEV_ABI, uint64_t, RDMA_USER_CM_ABI_VERSION);
	reply_put_string(exchange, RDMA_NLDEV_ATTR_CHARDEV_NAME, CM_NODE_NAME);
	return reply_send(exchange);
}

static int get_character_device(struct exchange *exchange)
{
	const struct nic_config *config = request_device(exchange);
	size_t size = 0;
	const char *type = request_attr(exchange->request, RDMA_NLDEV_ATTR_CHARDEV_TYPE, &size);
	struct nic_identity identity;
	char name[NIC_NAME_SIZE];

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
	reply_put_number(exchange, RDMA_NLDEV_ATTR_CHARDEV, uint64_t, device_node_number(config));
	reply_put_number(exchange, RDMA_NLDEV_ATTR_CHARDEV_ABI, uint64_t,
			 identity.driver_abi_version);
	reply_put_string(exchange, RDMA_NLDEV_ATTR_CHARDEV_NAME, name);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, uint32_t, identity.driver_id);
	return reply_send(exchange);
}

/* The device reaches memory by its virtual address, so fork() cannot take a page from it. */
static int get_system(struct exchange *exchange)
{
	reply_put_number(exchange, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, uint8_t, 1); /* shared */
	reply_put_number(exchange, SYS_ATTR_COPY_ON_FORK, uint8_t, 1);
	return reply_send(exchange);
}

typedef int device_answer(struct exchange *exchange, const struct nic_config *config);

static bool is_dump(const struct exchange *exchange)
{
	return exchange->request->nlmsg_flags & NLM_F_DUMP;
}

static int answer_for(struct exchange *exchange, const struct nic_config *config,
		      device_answer *answer)
{
	return config ? answer(exchange, config) : -EINVAL;
}

static int answer_for_one_or_all(struct exchange *exchange, device_answer *answer)
{
	int err = 0;

	if (!is_dump(exchange))
		return answer_for(exchange, request_device(exchange), answer);
	for (unsigned i = 0; !err && i < exchange->run->device_count; i++)
		err = answer(exchange, &exchange->run->devices[i]);
	return err;
}

#define NLDEV(command) RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_##command)

static int dispatch(struct exchange *exchange)
{
	uint16_t type = exchange->request->nlmsg_type;

	if (type == NLDEV(GET))
		return answer_for_one_or_all(exchange, send_device);
	if (type == NLDEV(PORT_GET))
		return answer_for(exchange,
				  is_dump(exchange) ? request_device(exchange)
						    : request_port(exchange),
				  send_port);
	if (type == NLDEV(RES_GET))
		return answer_for_one_or_all(exchange, nldev_send_summary);
	if (type == NLDEV(RES_QP_GET) && is_dump(exchange))
		return answer_for(exchange, request_device(exchange), nldev_send_qps);
	if (type == NLDEV(STAT_GET) && !is_dump(exchange))
		return answer_for(exchange, request_port(exchange), nldev_send_counters);
	if (type == NLDEV(GET_CHARDEV))
		return get_character_device(exchange);
	if (type == NLDEV(SYS_GET))
		return get_system(exchange);
	return refuse(EOPNOTSUPP, "RDMA netlink request %#x is not supported", type);
}

static int finish(struct exchange *exchange, int err)
{
	const struct nlmsgerr ack = { .error = err, .msg = *exchange->request };

	if (!err && is_dump(exchange)) {
		reply_append(exchange, &err, sizeof(err));
		return reply_send_as(exchange, NLMSG_DONE, NLM_F_MULTI);
	}
	if (!err && !(exchange->request->nlmsg_flags & NLM_F_ACK))
		return 0;
	reply_append(exchange, &ack, sizeof(ack));
	return reply_send_as(exchange, NLMSG_ERROR, NLM_F_CAPPED);
}

int nldev_answer(const struct run_config *run, struct nldev_client *client,
		 const struct nlmsghdr *request)
{
	struct exchange *exchange =
		calloc(1, sizeof(*exchange)); /* the caller's stack may be small */
	int err;

	if (!exchange)
		return -ENOMEM;
	exchange->run = run;
	exchange->client = client;
	exchange->request = request;
	err = finish(exchange, dispatch(exchange));
	free(exchange);
	return err;
}
