/* The handlers of the command table. See struct command_spec. */
#pragma once

#include <errno.h>

#include "kernel/uverbs/buffer.h"
#include "kernel/uverbs/command.h"
#include "kernel/uverbs/object.h"
#include "util/log.h"

/* device_commands.c */
int command_get_context(struct command *command);
int command_query_device(struct command *command);
int command_query_device_ex(struct command *command);
int command_query_port(struct command *command);

/* domain_commands.c */
int command_alloc_pd(struct command *command);
int command_dealloc_pd(struct command *command);
int command_create_ah(struct command *command);
int command_destroy_ah(struct command *command);

/* The request of command_reg_dmabuf_mr(), which only methods reach. */
struct dmabuf_mr_request {
	struct nic_mr_attr attr; /* `start` is an offset in the dma-buf */
	uint32_t pd_handle;
	int32_t fd;
};

/* memory_commands.c */
/* What Linux checks of every MR, before its driver sees it. */
int command_check_mr(const struct context *context, const struct nic_mr_attr *attr);
void command_pin_mr(struct command *command);
int command_reg_mr(struct command *command);
int command_reg_dmabuf_mr(struct command *command);
int command_rereg_mr(struct command *command);
int command_dereg_mr(struct command *command);
int command_alloc_mw(struct command *command);
int command_dealloc_mw(struct command *command);

/* The request of command_create_cq_by_method(). */
struct cq_method_request {
	struct ib_uverbs_ex_create_cq cq;
	bool has_buffer;
	struct buffer_desc buffer;
};

/* cq_commands.c */
int command_create_comp_channel(struct command *command);
int command_create_cq(struct command *command);
int command_create_cq_ex(struct command *command);
int command_create_cq_by_method(struct command *command);
int command_resize_cq(struct command *command);
int command_poll_cq(struct command *command);
int command_req_notify_cq(struct command *command);
int command_destroy_cq(struct command *command);

/* srq_commands.c */
int command_create_srq(struct command *command);
int command_modify_srq(struct command *command);
int command_query_srq(struct command *command);
int command_destroy_srq(struct command *command);

/* qp_commands.c */
int command_create_qp(struct command *command);
int command_create_qp_ex(struct command *command);
int command_query_qp(struct command *command);
int command_modify_qp(struct command *command);
int command_modify_qp_ex(struct command *command);
int command_destroy_qp(struct command *command);

/* mcast_commands.c */
int command_attach_mcast(struct command *command);
int command_detach_mcast(struct command *command);

/* post_commands.c */
int command_post_send(struct command *command);
int command_post_recv(struct command *command);
int command_post_srq_recv(struct command *command);
