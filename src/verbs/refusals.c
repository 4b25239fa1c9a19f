/*
 * Entry points that only refuse, of two kinds:
 * - verbs for features that no simulated adapter has;
 * - rdma-core's private provider interface. perftest, pyverbs and UCX link stock providers such as
 *   libmlx5, which must find these names to load at all. They never get a device to use them on.
 *
 * They are defined without their arguments, so this file must not see the prototypes of verbs.h.
 */
#include <errno.h>

#include "util/bits.h"
#include "util/log.h"

#define ALIAS(name, function) EXPORTED __typeof__(function)(name) __attribute__((alias(#function)))

static int fail_with_errno(void)
{
	errno = EOPNOTSUPP;
	return EOPNOTSUPP;
}

static void *fail_with_null(void)
{
	errno = EOPNOTSUPP;
	return NULL;
}

/* Must return a real count, because the caller sizes an array by the result. */
static unsigned count_own_attrs(unsigned count)
{
	return count;
}

static void do_nothing(void)
{
}

/* Defines a verb that fails, and logs the refusal under VERBSIM_LOG=debug. */
#define REFUSED_VERB(type, name, failure)                                                          \
	EXPORTED type name(void);                                                                  \
	type name(void)                                                                            \
	{                                                                                          \
		errno = -refuse(EOPNOTSUPP, #name ": no simulated adapter offers this verb");      \
		return failure;                                                                    \
	}

/* clang-format off */

/* Completion counters */
REFUSED_VERB(void *, ibv_create_comp_cntr, NULL)
REFUSED_VERB(int, _ibv_query_comp_cntr_caps, EOPNOTSUPP)
REFUSED_VERB(int, ibv_destroy_comp_cntr, EOPNOTSUPP)
REFUSED_VERB(int, ibv_qp_attach_comp_cntr, EOPNOTSUPP)
REFUSED_VERB(int, ibv_read_comp_cntr, EOPNOTSUPP)
REFUSED_VERB(int, ibv_read_err_comp_cntr, EOPNOTSUPP)
REFUSED_VERB(int, ibv_set_comp_cntr, EOPNOTSUPP)
REFUSED_VERB(int, ibv_set_err_comp_cntr, EOPNOTSUPP)
REFUSED_VERB(int, ibv_inc_comp_cntr, EOPNOTSUPP)
REFUSED_VERB(int, ibv_inc_err_comp_cntr, EOPNOTSUPP)

/* Exporting a dma-buf, and DMA handles */
REFUSED_VERB(int, ibv_dm_export_dmabuf_fd, -1)
REFUSED_VERB(void *, ibv_alloc_dmah, NULL)
REFUSED_VERB(int, ibv_dealloc_dmah, EOPNOTSUPP)

/* Enhanced connection establishment. librdmacm tries it on every connection, so it is not logged. */
ALIAS(ibv_query_ece, fail_with_errno);
ALIAS(ibv_set_ece, fail_with_errno);

/* Ethernet neighbours */
REFUSED_VERB(int, ibv_resolve_eth_l2_from_gid, -EOPNOTSUPP)

/* Objects of another process */
REFUSED_VERB(void *, ibv_import_device, NULL)
REFUSED_VERB(void *, ibv_import_pd, NULL)
REFUSED_VERB(void *, ibv_import_mr, NULL)
REFUSED_VERB(void *, ibv_import_dm, NULL)
ALIAS(ibv_unimport_pd, do_nothing);
ALIAS(ibv_unimport_mr, do_nothing);
ALIAS(ibv_unimport_dm, do_nothing);

/* A stock provider registers as it loads, under a name that ends in its interface's version. */
#define REGISTER(version) ALIAS(verbs_register_driver_##version, do_nothing)
#define REGISTER_TEN(tens) \
	REGISTER(tens##0); REGISTER(tens##1); REGISTER(tens##2); REGISTER(tens##3); \
	REGISTER(tens##4); REGISTER(tens##5); REGISTER(tens##6); REGISTER(tens##7); \
	REGISTER(tens##8); REGISTER(tens##9)

REGISTER_TEN(2); REGISTER_TEN(3); REGISTER_TEN(4); REGISTER_TEN(5);
REGISTER_TEN(6); REGISTER_TEN(7); REGISTER_TEN(8); REGISTER_TEN(9);
ALIAS(ibv_register_driver, do_nothing);

/* clang-format on */

EXPORTED bool verbs_allow_disassociate_destroy;

ALIAS(__verbs_log, do_nothing);
ALIAS(__ioctl_final_num_attrs, count_own_attrs);
ALIAS(_verbs_init_and_alloc_context, fail_with_null);
ALIAS(verbs_open_device, fail_with_null);
ALIAS(verbs_init_cq, do_nothing);
ALIAS(verbs_set_ops, do_nothing);
ALIAS(verbs_uninit_context, do_nothing);
ALIAS(ibv_dmabuf_heap_cc_shared_init, fail_with_null);
ALIAS(ibv_dmabuf_heap_alloc, fail_with_null);
ALIAS(ibv_dmabuf_heap_free, do_nothing);
ALIAS(ibv_dmabuf_heap_destroy, do_nothing);
ALIAS(execute_ioctl, fail_with_errno);

#define COMMAND(name) ALIAS(ibv_cmd_##name, fail_with_errno)

/* clang-format off */
COMMAND(advise_mr); COMMAND(alloc_dm); COMMAND(alloc_dmah); COMMAND(alloc_mw); COMMAND(alloc_pd);
COMMAND(attach_mcast); COMMAND(close_xrcd); COMMAND(create_ah); COMMAND(create_comp_cntr);
COMMAND(create_counters); COMMAND(create_cq); COMMAND(create_cq_ex); COMMAND(create_cq_ex2);
COMMAND(create_flow); COMMAND(create_flow_action_esp); COMMAND(create_qp); COMMAND(create_qp_ex);
COMMAND(create_qp_ex2); COMMAND(create_rwq_ind_table); COMMAND(create_srq); COMMAND(create_srq_ex);
COMMAND(create_wq); COMMAND(dealloc_mw); COMMAND(dealloc_pd); COMMAND(dereg_mr);
COMMAND(destroy_ah); COMMAND(destroy_comp_cntr); COMMAND(destroy_counters); COMMAND(destroy_cq);
COMMAND(destroy_flow); COMMAND(destroy_flow_action); COMMAND(destroy_qp);
COMMAND(destroy_rwq_ind_table); COMMAND(destroy_srq); COMMAND(destroy_wq); COMMAND(detach_mcast);
COMMAND(export_dmabuf_fd); COMMAND(free_dm); COMMAND(free_dmah); COMMAND(get_context);
COMMAND(inc_comp_cntr); COMMAND(inc_err_comp_cntr); COMMAND(modify_cq);
COMMAND(modify_flow_action_esp); COMMAND(modify_qp); COMMAND(modify_qp_ex); COMMAND(modify_srq);
COMMAND(modify_wq); COMMAND(open_qp); COMMAND(open_xrcd); COMMAND(poll_cq); COMMAND(post_recv);
COMMAND(post_send); COMMAND(post_srq_recv); COMMAND(qp_attach_comp_cntr);
COMMAND(query_comp_cntr_caps); COMMAND(query_context); COMMAND(query_device_any);
COMMAND(query_device_ex); COMMAND(query_mr); COMMAND(query_port); COMMAND(query_port_speed);
COMMAND(query_qp); COMMAND(query_srq); COMMAND(read_comp_cntr); COMMAND(read_counters);
COMMAND(read_err_comp_cntr); COMMAND(reg_dm_mr); COMMAND(reg_dmabuf_mr); COMMAND(reg_mr);
COMMAND(reg_mr_ex); COMMAND(req_notify_cq); COMMAND(rereg_mr); COMMAND(resize_cq);
COMMAND(set_comp_cntr); COMMAND(set_err_comp_cntr);
/* clang-format on */
