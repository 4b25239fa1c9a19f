/*
 * The private interface between the built-in libibverbs and a built-in provider.
 *
 * The provider for the kernel driver NAME is libNAME.so.1, beside libibverbs, and exports
 * verbsim_provider(). It allocates each object inside a larger one of its own, and has the
 * verbsim_cmd_*() functions make the kernel's object and fill in the public fields.
 * Everything here returns 0 or -errno, except the data path.
 */
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "util/bits.h"
#include "verbs/comp_cntr_api.h"

/* The driver's own part of a command. Either half may be absent. */
struct driver_data {
	const void *request;
	size_t request_size;
	void *reply;
	size_t reply_size;
};

/* Lives as long as the process, since a run's devices never change. */
struct core_device {
	struct ibv_device base;
	/*
	 * At the offset where stock providers read the ops pointer to recognise their own devices.
	 */
	const struct provider *provider;
	int index;
	__be64 guid;
};

static inline struct core_device *to_core_device(struct ibv_device *device)
{
	return container_of(device, struct core_device, base);
}

/* The first member of a provider's context. */
struct core_context {
	struct verbs_context verbs;
	const struct provider *provider;
};

/*
 * Thread and parent domains never reach the kernel. They are the program's promise that only one
 * thread at a time uses some queues, which then need no lock.
 */
struct core_td {
	struct ibv_td base;
	atomic_int users; /* parent domains */
};

/* A protection domain, or a parent domain, which borrows the handle of one. */
struct core_pd {
	struct ibv_pd base;
	atomic_int users; /* those that the kernel does not know of; only with has_thread_domains */
	struct core_pd *wrapped; /* set in a parent domain */
	struct core_td *td;      /* may be set in a parent domain */
	uint32_t number;         /* for a provider whose driver reports one */
};

struct core_ah {
	struct ibv_ah base;
	uint64_t driver_reply;
};

static inline struct core_pd *to_core_pd(struct ibv_pd *pd)
{
	return container_of(pd, struct core_pd, base);
}

/* For a QP or an SRQ. The kernel counts those of a plain PD, and can name them when it refuses. */
static inline void core_pd_count_queue(struct ibv_pd *pd, int change)
{
	if (to_core_pd(pd)->wrapped)
		to_core_pd(pd)->users += change;
}

/* The driver's part of the reply to CREATE_AH. */
static inline const void *ah_driver_reply(const struct ibv_ah *ah)
{
	return &container_of(ah, struct core_ah, base)->driver_reply;
}

/* The first member of a provider's QP. */
struct core_qp {
	union {
		struct ibv_qp base;
		struct ibv_qp_ex ex;
	};
	void *newer_builder; /* reserves the place of a newer verbs.h's ibv_qp_ex.wr_flush */
	bool has_builders;   /* ibv_wr_*() may be used */
};

/* Results of provider.data_in_order. */
enum {
	IN_ORDER_WHOLE_MESSAGE = 1 << 0,
	IN_ORDER_128_BYTES = 1 << 1,
};

/* The entries from bind_mw on may be NULL. A verb that needs one then gives EOPNOTSUPP. */
struct provider {
	uint32_t driver_id;
	uint32_t abi_version;
	size_t context_size;
	bool lacks_extended_cqs; /* create_cq() then serves ibv_create_cq() alone */
	bool lacks_extended_qps; /* likewise */
	bool has_ahs;
	bool has_parent_domains;
	bool has_thread_domains;
	bool ignores_allocators; /* a parent domain may have them, but the device owns every ring */
	bool has_timestamps;     /* in nanoseconds of CLOCK_MONOTONIC */
	bool has_firmware_version; /* as three numbers of 16 bits */
	unsigned reports;          /* enum verbsim_reports that it promises */

	/*
	 * open() gets a context that is zeroed but for cmd_fd. close() is also called after a
	 * failed open(). These two and modify_qp() may be NULL, if the plain command is enough.
	 */
	int (*open)(struct ibv_context *context);
	void (*close)(struct ibv_context *context);

	int (*create_cq)(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
			 struct ibv_cq_ex **cq);
	int (*destroy_cq)(struct ibv_cq *cq);
	int (*create_qp)(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
			 struct ibv_qp **qp);
	int (*modify_qp)(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask);
	int (*destroy_qp)(struct ibv_qp *qp);

	/* The data path, which programs call directly. It returns what the verbs do. */
	int (*post_send)(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
	int (*post_recv)(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
	int (*poll_cq)(struct ibv_cq *cq, int limit, struct ibv_wc *wcs);
	int (*req_notify_cq)(struct ibv_cq *cq, int solicited_only); /* NULL to use the command */

	struct ibv_pd *(*alloc_pd)(struct ibv_context *context); /* NULL to use the command */

	int (*bind_mw)(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);
	int (*resize_cq)(struct ibv_cq *cq, int depth);
	int (*create_comp_cntr)(struct ibv_context *context,
				const struct ibv_comp_cntr_init_attr *attr,
				struct ibv_comp_cntr **cntr);
	int (*create_srq)(struct ibv_pd *pd, struct ibv_srq_init_attr *attr, struct ibv_srq **srq);
	int (*modify_srq)(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask);
	int (*destroy_srq)(struct ibv_srq *srq);
	int (*post_srq_recv)(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

	/*
	 * Adjusts the kernel's reply.
	 */
	void (*amend_device_attr)(struct ibv_context *context, uint64_t firmware,
				  struct ibv_device_attr *attr);
	unsigned (*data_in_order)(struct ibv_qp *qp, enum ibv_wr_opcode opcode);
	/* Called when the program has read an event. */
	void (*on_cq_event)(struct ibv_cq *cq);
	void (*on_async_event)(struct ibv_context *context, const struct ibv_async_event *event);
};

EXPORTED const struct provider *verbsim_provider(void);

static inline const struct provider *provider_of(const struct ibv_context *context)
{
	return container_of(context, const struct core_context, verbs.context)->provider;
}

/* A uverbs command, IB_USER_VERBS_CMD_*, and the core's part of its request and reply. */
struct command {
	uint32_t number;
	const void *request;
	size_t request_size;
	void *reply;
	size_t reply_size;
};

/* For a struct command or a struct driver_data: `{ WITH_REQUEST(request), WITH_REPLY(reply) }`. */
#define WITH_REQUEST(object) .request = &(object), .request_size = sizeof(object)
#define WITH_REPLY(object) .reply = &(object), .reply_size = sizeof(object)

/* Here and below, `driver` may be NULL. */
EXPORTED int verbsim_cmd(struct ibv_context *context, const struct command *command,
			 const struct driver_data *driver);

/* One attribute of an ioctl method: an output if `output` is set, else the input `value`. */
struct method_attr {
	uint16_t id;
	uint16_t size; /* 0 for an object's handle; a new object's comes back in `value` */
	uint64_t value;
	void *output;
};

EXPORTED int verbsim_cmd_method(struct ibv_context *context, uint16_t object, uint16_t method,
				struct method_attr *attrs, size_t count);

EXPORTED int verbsim_cmd_get_context(struct ibv_context *context, const struct driver_data *driver);
EXPORTED int verbsim_cmd_query_device(struct ibv_context *context, struct ibv_device_attr_ex *attr,
				      const struct driver_data *driver);
/* Allocates a struct core_pd too, which ibv_dealloc_pd() frees. */
EXPORTED int verbsim_cmd_alloc_pd(struct ibv_context *context, const struct driver_data *driver,
				  struct ibv_pd **pd);
EXPORTED int verbsim_cmd_create_cq(struct ibv_context *context,
				   const struct ibv_cq_init_attr_ex *attr, struct ibv_cq *cq,
				   const struct driver_data *driver);

struct dma_buf_range {
	int fd;
	uint64_t offset;
	uint64_t length;
};

/* Both halves of `driver` must be there, and its request must be longer than 8 bytes. */
EXPORTED int verbsim_cmd_create_cq_in(const struct dma_buf_range *memory,
				      struct ibv_context *context,
				      const struct ibv_cq_init_attr_ex *attr, struct ibv_cq *cq,
				      const struct driver_data *driver);

enum comp_cntr_entry {
	COMP_CNTR_COMPLETIONS,
	COMP_CNTR_ERRORS,
	COMP_CNTR_ENTRIES,
};

/* Where the device is to store a count. All zero leaves that to the core. */
struct count_place {
	bool is_given;
	bool is_dma_buf;
	int fd;
	uint64_t offset;
	const void *pointer; /* may be NULL for a dma-buf */
};

/* The core allocates a completion counter, and serves all its other verbs. */
EXPORTED int verbsim_cmd_create_comp_cntr(struct ibv_context *context,
					  const struct count_place places[COMP_CNTR_ENTRIES],
					  struct ibv_comp_cntr **result);

/* Updates attr->cap to what the kernel granted. */
EXPORTED int verbsim_cmd_create_qp(struct ibv_qp_init_attr_ex *attr, struct ibv_qp *qp,
				   const struct driver_data *driver);
EXPORTED int verbsim_cmd_modify_qp(struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask,
				   const struct driver_data *driver);
EXPORTED int verbsim_cmd_resize_cq(struct ibv_cq *cq, int depth, const struct driver_data *driver);
EXPORTED int verbsim_cmd_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr,
				    struct ibv_srq *srq, const struct driver_data *driver);
EXPORTED int verbsim_cmd_modify_srq(struct ibv_srq *srq, const struct ibv_srq_attr *attr, int mask,
				    const struct driver_data *driver);
/* These three wait until the program has acknowledged every event that it has read. */
EXPORTED int verbsim_cmd_destroy_cq(struct ibv_cq *cq);
EXPORTED int verbsim_cmd_destroy_srq(struct ibv_srq *srq);
EXPORTED int verbsim_cmd_destroy_qp(struct ibv_qp *qp);

/* A ring or doorbell page that the driver has offered under a key. */
struct device_memory {
	void *start; /* NULL if not mapped */
	size_t size;
};

EXPORTED int verbsim_cmd_map(struct ibv_context *context, uint64_t key, size_t size, int protection,
			     struct device_memory *memory);
/* Harmless on memory that is not mapped. */
EXPORTED void verbsim_cmd_unmap(struct device_memory *memory);

/* These convert 0 or -errno to a verb's return value. Both set errno on failure. */
static inline int verb_status(int error)
{
	if (error)
		errno = -error;
	return -error;
}

static inline void *verb_object(int error, void *object)
{
	return verb_status(error) ? NULL : object;
}

/* The extended form of ibv_create_qp()'s arguments. */
static inline struct ibv_qp_init_attr_ex extend_qp_attr(struct ibv_pd *pd,
							const struct ibv_qp_init_attr *attr)
{
	return (struct ibv_qp_init_attr_ex){
		.qp_context = attr->qp_context,
		.send_cq = attr->send_cq,
		.recv_cq = attr->recv_cq,
		.srq = attr->srq,
		.cap = attr->cap,
		.qp_type = attr->qp_type,
		.sq_sig_all = attr->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
}
