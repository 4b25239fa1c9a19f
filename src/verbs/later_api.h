/*
 * What libibverbs exports beyond the verbs.h of rdma-core 44: later verbs, and the functions that
 * rdma-core's own tools and librdmacm use. These declarations agree with a newer verbs.h.
 */
#pragma once

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <rdma/ib_user_sa.h>
#include <rdma/ib_user_verbs.h>

/* These macros of verbs.h would hide the functions that we define. */
#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

struct ibv_buf;
struct ibv_mr_init_attr;

const char *ibv_wr_opcode_str(enum ibv_wr_opcode opcode);
int ibv_query_port_speed(struct ibv_context *context, uint32_t port_num, uint64_t *port_speed);

struct ibv_mr *ibv_reg_mr_ex(struct ibv_pd *pd, struct ibv_mr_init_attr *mr_init_attr);
void *ibv_alloc_buf(struct ibv_pd *pd, size_t size, struct ibv_buf **buf);
void ibv_free_buf(struct ibv_buf *buf);
struct ibv_mr *ibv_reg_buf_mr(struct ibv_pd *pd, struct ibv_buf *buf, void *addr, size_t length,
			      int access);
int ibv_export_buf_dmabuf_fd(struct ibv_buf *buf);

int ibv_dontfork_range(void *base, size_t size);
int ibv_dofork_range(void *base, size_t size);

const char *ibv_get_sysfs_path(void);
/* Both give the text without its newline, and return its length or -1. */
int ibv_read_sysfs_file(const char *directory, const char *file, char *text, size_t size);
int ibv_read_ibdev_sysfs_file(char *text, size_t size, const struct ibv_device *device,
			      const char *file_format, ...) __attribute__((format(printf, 4, 5)));

/* `*is_roce_v2` becomes 0 or 1. */
int ibv_query_gid_type(struct ibv_context *context, uint8_t port, unsigned index,
		       unsigned *is_roce_v2);

void ibv_copy_ah_attr_from_kern(struct ibv_ah_attr *to, const struct ib_uverbs_ah_attr *from);
void ibv_copy_qp_attr_from_kern(struct ibv_qp_attr *to, const struct ib_uverbs_qp_attr *from);
void ibv_copy_path_rec_from_kern(struct ibv_sa_path_rec *to, const struct ib_user_path_rec *from);
void ibv_copy_path_rec_to_kern(struct ib_user_path_rec *to, const struct ibv_sa_path_rec *from);
