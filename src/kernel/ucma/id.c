/* Creating and destroying an rdma_cm id, and setting its options. */
#include <stdlib.h>

#include "kernel/memory/user_memory.h"
#include "kernel/ucma/commands.h"
#include "util/abandon.h"
#include "util/id_table.h"

enum {
	ID_LIMIT = 1 << 20,
	LONGEST_ACK_TIMEOUT = 31,
	UDP_QKEY = 0x01234567,
	IPOIB_QKEY = 0x0b1b,
};

static struct id_table ids;

struct cm_id *cm_id_create(uint16_t port_space, enum ibv_qp_type qp_type)
{
	struct cm_id *id = malloc(sizeof(*id));

	if (!id)
		return NULL;
	*id = (struct cm_id){ .port_space = port_space,
			      .qp_type = qp_type,
			      .spans_families = true };
	if (id_table_add(&ids, id, ID_LIMIT, &id->handle)) {
		free(id);
		return NULL;
	}
	list_init(&id->in_channel);
	list_init(&id->events);
	list_init(&id->memberships);
	return id;
}

static void leave_network(struct cm_id *id)
{
	if (id->connection)
		cm_release(id->connection);
	id->connection = NULL;
	binding_give_up(&id->binding);
}

/* The id must have no events or multicast memberships left. */
static void free_id(struct cm_id *id)
{
	leave_network(id);
	list_remove(&id->in_channel);
	id_table_remove(&ids, id->handle);
	free(id);
}

void cm_id_destroy(struct cm_id *id)
{
	list_for_each(node, &id->memberships)
		cm_membership_destroy(container_of(node, struct cm_membership, in_id));
	list_for_each(node, &id->events) {
		struct ucma_event *uevent = container_of(node, struct ucma_event, in_id);

		if (uevent->new_id)
			free_id(uevent->new_id);
		ucma_event_free(uevent);
	}
	free_id(id);
}

struct cm_id *cm_id_find(uint32_t handle)
{
	return id_table_find(&ids, handle);
}

void cm_ids_remove_from(const struct cm_device *device)
{
	for (uint32_t handle = 0; handle < ids.size; handle++) {
		struct cm_id *id = cm_id_find(handle);

		if (!id || id->device != device || id->state == ID_REMOVED)
			continue;
		leave_network(id);
		id->state = ID_REMOVED;
		cm_post(id, UCMA_DEVICE_REMOVAL, 0);
	}
}

void cm_ids_change_address(const struct cm_device *device, const struct in6_addr *address)
{
	for (uint32_t handle = 0; handle < ids.size; handle++) {
		struct cm_id *id = cm_id_find(handle);

		if (id && id->device == device && id->state != ID_REMOVED &&
		    IN6_ARE_ADDR_EQUAL(&id->source.ip, address))
			cm_post(id, UCMA_ADDR_CHANGE, 0);
	}
}

void cm_ids_forget_all(void)
{
	abandon(&ids, sizeof(ids));
	ids = (struct id_table){ 0 };
}

uint32_t cm_id_qkey(const struct cm_id *id)
{
	return id->port_space == RDMA_PS_IPOIB ? IPOIB_QKEY : UDP_QKEY;
}

/* Returns an enum ibv_qp_type or -errno. */
static int choose_qp_type(const struct rdma_ucm_create_id *command)
{
	uint8_t type = command->qp_type;

	switch (command->ps) {
	case RDMA_PS_TCP:
		return IBV_QPT_RC;
	case RDMA_PS_UDP:
	case RDMA_PS_IPOIB:
		return IBV_QPT_UD;
	case RDMA_PS_IB:
		if (type == IBV_QPT_RC || type == IBV_QPT_UC || type == IBV_QPT_UD)
			return type;
		return refuse(EOPNOTSUPP, "rdma_cm serves RC, UC and UD, not QP type %u", type);
	default:
		return refuse(EINVAL, "rdma_cm has no port space %#x", command->ps);
	}
}

int ucma_create_id(struct ucma_call *call)
{
	int qp_type = choose_qp_type(&call->in.create);
	struct cm_id *id;

	if (qp_type < 0)
		return qp_type;
	id = cm_id_create(call->in.create.ps, qp_type);
	if (!id)
		return -ENOMEM;
	id->user_handle = call->in.create.uid;
	cm_channel_adopt(call->channel, id);
	call->out.handle = id->handle;
	return 0;
}

int ucma_destroy_id(struct ucma_call *call)
{
	call->out.events_reported = call->id->history.reported;
	cm_audit_destroy(call->id->user_handle, call->id->handle, &call->id->history);
	cm_id_destroy(call->id);
	return 0;
}

static int apply_option(struct cm_id *id, uint32_t name, uint32_t value)
{
	switch (name) {
	case RDMA_OPTION_ID_TOS:
		id->type_of_service = (uint8_t)value;
		return 0;
	case RDMA_OPTION_ID_REUSEADDR:
		if (value ? id->state == ID_LISTENING : id->state != ID_IDLE)
			return refuse_state(id, "change REUSEADDR");
		id->reuses_address = value;
		if (id->binding.claim.port)
			binding_share(&id->binding);
		return 0;
	case RDMA_OPTION_ID_AFONLY:
		if (id->state != ID_IDLE && id->state != ID_BOUND)
			return refuse_state(id, "change AFONLY");
		id->spans_families = !value;
		return cm_id_rebind(id);
	default:
		if (id->qp_type != IBV_QPT_RC)
			return refuse(EINVAL, "only an RC id has an ACK timeout");
		id->has_ack_timeout = true;
		id->ack_timeout = MIN_OF(value, LONGEST_ACK_TIMEOUT);
		return 0;
	}
}

int ucma_set_option(struct ucma_call *call)
{
	static const uint8_t sizes[] = {
		[RDMA_OPTION_ID_TOS] = sizeof(uint8_t),
		[RDMA_OPTION_ID_REUSEADDR] = sizeof(int),
		[RDMA_OPTION_ID_AFONLY] = sizeof(int),
		[RDMA_OPTION_ID_ACK_TIMEOUT] = sizeof(uint8_t),
	};
	const struct rdma_ucm_set_option *option = &call->in.option;
	uint32_t value = 0;
	int err;

	if (option->level == RDMA_OPTION_IB && option->optname == RDMA_OPTION_IB_PATH)
		return refuse(EOPNOTSUPP, "a path cannot be set; use rdma_resolve_route()");
	if (option->level != RDMA_OPTION_ID || option->optname >= ARRAY_SIZE(sizes))
		return refuse(ENOSYS, "rdma_cm has no option %u at level %u", option->optname,
			      option->level);
	if (option->optlen != sizes[option->optname])
		return refuse(EINVAL, "rdma_cm option %u takes %u bytes, not %u", option->optname,
			      sizes[option->optname], option->optlen);
	err = user_read(&value, option->optval, option->optlen);
	return err ? err : apply_option(call->id, option->optname, value);
}
