/* Commands to the mock adapter. Those that return an int return 0 or an errno. */
#pragma once

#include <rdma/rdma_user_ioctl_cmds.h>

#include "mock_adapter.h"

struct session {
	int fd;
	int async_fd;
};

/* A descriptor with a context. The second closes it when the test ends. */
struct session session_open(void);
struct session session_for_test(void);
void session_close(struct session session);

/* Through write(). If there is a reply, the request's first field is made to point to it. */
int send_command(int fd, uint32_t number, const void *request, size_t request_size, void *reply,
		 size_t reply_size);
#define ASK(fd, number, request, reply)                                                            \
	send_command(fd, IB_USER_VERBS_CMD_##number, &(request), sizeof(request), &(reply),        \
		     sizeof(reply))
#define TELL(fd, number, request)                                                                  \
	send_command(fd, IB_USER_VERBS_CMD_##number, &(request), sizeof(request), NULL, 0)

int call_method(int fd, uint16_t object, uint16_t method, const struct ib_uverbs_attr *attrs,
		size_t count);

int try_get_context(int fd, int *async_fd);
int try_reg_mr(int fd, uint32_t pd, const void *start, uint64_t size, uint32_t access,
	       uint32_t *handle);
int try_create_cq(int fd, int channel, uint64_t user_handle, uint32_t *handle);
int try_create_qp(int fd, uint32_t pd, uint32_t cq, uint64_t user_handle, uint32_t *handle);
int try_dealloc_pd(int fd, uint32_t pd);
int try_destroy_cq(int fd, uint32_t cq, struct ib_uverbs_destroy_cq_resp *reported);
int try_destroy_qp(int fd, uint32_t qp, uint32_t *reported);

uint32_t make_pd(int fd);
int make_channel(int fd);
uint32_t make_cq(int fd, int channel, uint64_t user_handle);
uint32_t make_qp(int fd, uint32_t pd, uint32_t cq, uint64_t user_handle);
