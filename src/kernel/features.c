#include "kernel/features.h"

#include <stdatomic.h>
#include <stdio.h>

#include "engine/engine.h"
#include "kernel/doorbell.h"
#include "kernel/uverbs/context.h"
#include "rundir/messages.h"

bool features_require(const struct nic_config *config, enum nic_feature feature)
{
	static atomic_uint last_told;
	unsigned code = 1 + config->position * NIC_FEATURE_COUNT + feature;
	char text[sizeof("4294967295 4294967295")];

	if (config->model->features >> feature & 1)
		return true;
	if (atomic_exchange(&last_told, code) != code) {
		(void)snprintf(text, sizeof(text), "%u %u", config->position, feature);
		run_message_tell(config->fabric, RUN_MESSAGE_LACKS, text);
	}
	return false;
}

/* NULL if the context is not verbsim's. */
static const struct nic_config *config_of(const struct ibv_context *user)
{
	const struct nic_config *config = NULL;
	struct context *context;

	if (!descriptor_ops(user->cmd_fd))
		return NULL;
	engine_enter();
	if (context_find(user->cmd_fd, &context) == 0)
		config = context->config;
	engine_leave();
	return config;
}

void verbsim_verb_failed(const struct ibv_context *context, enum nic_feature feature)
{
	const struct nic_config *config = config_of(context);

	if (config)
		features_require(config, feature);
}

static enum nic_feature feature_of_type(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return NIC_FEATURE_RC;
	case IBV_QPT_UC:
		return NIC_FEATURE_UC;
	case IBV_QPT_UD:
		return NIC_FEATURE_UD;
	case IBV_QPT_DRIVER:
		return NIC_FEATURE_SRD;
	case IBV_QPT_RAW_PACKET:
		return NIC_FEATURE_RAW_PACKET;
	default:
		return NIC_FEATURE_XRC;
	}
}

void verbsim_create_qp_failed(const struct ibv_context *context,
			      const struct ibv_qp_init_attr *attr, bool has_send_ops)
{
	const struct nic_config *config = config_of(context);

	if (config && features_require(config, feature_of_type(attr->qp_type)) &&
	    (!has_send_ops || features_require(config, NIC_FEATURE_WR_API)) &&
	    attr->cap.max_inline_data)
		features_require(config, NIC_FEATURE_INLINE);
}
