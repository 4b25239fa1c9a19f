/*
 * Direct verbs of the Microsoft Azure Network Adapter: what MANA offers beyond
 * <infiniband/verbs.h>. Source and binary compatible with the header of that name in rdma-core 65.
 *
 * manadv_alloc_pd() returns NULL and sets errno. The others return 0 or a positive errno.
 */
#ifndef _MANA_DV_H_ /* rdma-core's guard, so that a program never gets both headers */
#define _MANA_DV_H_

#include <endian.h>
#include <stdint.h>
#include <stdio.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The program's own memory for queues */

enum manadv_set_ctx_attr_type {
	MANADV_CTX_ATTR_BUF_ALLOCATORS = 0, /* `attr` is a struct manadv_ctx_allocators */
};

/* While both functions are set, new CQs get their buffers here, and their depth is not rounded. */
struct manadv_ctx_allocators {
	void *(*alloc)(size_t size, void *priv_data);
	void (*free)(void *ptr, void *priv_data);
	void *data; /* passed as `priv_data` */
};

int manadv_set_context_attr(struct ibv_context *ibv_ctx, enum manadv_set_ctx_attr_type type,
			    void *attr);

/* Protection domains */

enum {
	MANADV_PD_FLAGS_SHORT_PDN = 0x1, /* the PD's number must fit in 16 bits */
};

struct ibv_pd *manadv_alloc_pd(struct ibv_context *context, uint32_t flags);

/* The ids and buffers by which the device knows each object */

struct manadv_pd {
	uint32_t pdn; /* 0 for a parent domain */
};

struct manadv_cq {
	void *buf;
	uint32_t count; /* entries, of 64 bytes */
	uint32_t cq_id;
};

/* Describes a raw-packet QP. */
struct manadv_qp {
	void *sq_buf;
	uint32_t sq_count; /* requests */
	uint32_t sq_size;  /* bytes */
	uint32_t sq_id;
	uint32_t tx_vp_offset;
	void *db_page;
};

/* Describes a receive work queue. */
struct manadv_rwq {
	void *buf;
	uint32_t count; /* requests */
	uint32_t size;  /* bytes */
	uint32_t wq_id;
	void *db_page;
};

struct manadv_obj {
	struct {
		struct ibv_qp *in;
		struct manadv_qp *out;
	} qp;
	struct {
		struct ibv_cq *in;
		struct manadv_cq *out;
	} cq;
	struct {
		struct ibv_wq *in;
		struct manadv_rwq *out;
	} rwq;
	struct {
		struct ibv_pd *in;
		struct manadv_pd *out;
	} pd;
};

enum manadv_obj_type {
	MANADV_OBJ_QP = 0x1,
	MANADV_OBJ_CQ = 0x2,
	MANADV_OBJ_RWQ = 0x4,
	MANADV_OBJ_PD = 0x8,
};

/*
 * Describes each member of `obj` whose bit is in `obj_type`. verbsim has neither raw-packet QPs nor
 * work queues, so its provider answers their bits with EOPNOTSUPP.
 */
int manadv_init_obj(struct manadv_obj *obj, uint64_t obj_type);

#ifdef __cplusplus
}
#endif

#endif
