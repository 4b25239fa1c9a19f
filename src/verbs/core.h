/* What the files of the built-in libibverbs share, and providers do not see. */
#pragma once

#include <rdma/ib_user_verbs.h>

#include "util/log.h"
#include "verbs/later_api.h"
#include "verbs/provider.h"

static inline int lacks(const struct ibv_context *context, const char *verb)
{
	return refuse(EOPNOTSUPP, "%s: %s does not offer this verb", verb, context->device->name);
}

/* Calls an entry that the provider need not have. */
#define CALL_OPTIONAL(context, entry, ...)                                                         \
	(provider_of(context)->entry ? provider_of(context)->entry(__VA_ARGS__)                    \
				     : lacks(context, #entry))

/* For verbsim_cmd(). `name` follows IB_USER_VERBS_CMD_. */
#define COMMAND(name, request, reply)                                                              \
	(&(struct command){ IB_USER_VERBS_CMD_##name, WITH_REQUEST(request), WITH_REPLY(reply) })
#define EXTENDED_COMMAND(name, request, reply)                                                     \
	(&(struct command){ IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_EX_CMD_##name,         \
			    WITH_REQUEST(request), WITH_REPLY(reply) })
#define COMMAND_WITHOUT_REPLY(name, request)                                                       \
	(&(struct command){ IB_USER_VERBS_CMD_##name, WITH_REQUEST(request) })

/* The verbs that verbs.h reaches through the context rather than by name. */
int core_query_device_ex(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			 struct ibv_device_attr_ex *attr, size_t size);
int core_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		    size_t size);
struct ibv_td *core_alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr);
int core_dealloc_td(struct ibv_td *td);
struct ibv_pd *core_alloc_parent_domain(struct ibv_context *context,
					struct ibv_parent_domain_init_attr *attr);
struct ibv_cq_ex *core_create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int core_arm_cq(struct ibv_cq *cq, int solicited_only);
int core_query_rt_values(struct ibv_context *context, struct ibv_values_ex *values);
struct ibv_mw *core_alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type);
int core_dealloc_mw(struct ibv_mw *mw);
struct ibv_dm *core_alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr);
int core_free_dm(struct ibv_dm *dm);
struct ibv_mr *core_reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,
			      unsigned access);
int core_advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
		   struct ibv_sge *sges, uint32_t count);
struct ibv_qp *core_create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);

/* Waits until `*acknowledged`, which `mutex` guards, reaches `reported`. */
void await_acknowledgements(pthread_mutex_t *mutex, pthread_cond_t *cond,
			    const uint32_t *acknowledged, uint32_t reported);

/* Whether the call that just failed lacked memory or descriptors, so that a retry may succeed. */
static inline bool is_resource_shortage(void)
{
	return errno == ENOMEM || errno == EMFILE || errno == ENFILE;
}

/* Parses groups of four hex digits between colons, which is how sysfs shows GUIDs and GIDs. */
bool parse_hex_groups(const char *text, void *bytes, size_t size);

/* The index of a GID in a port's table, or -errno. */
int find_gid(struct ibv_context *context, uint8_t port, const union ibv_gid *gid, bool roce_v2);
