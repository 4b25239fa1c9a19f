/*
 * What the kernel layer asks of an adapter: the counterpart of Linux's ib_device_ops.
 *
 * Every call is made under the engine's lock, and returns 0 or -errno. A NULL entry means
 * EOPNOTSUPP. The kernel layer checks handles, use counts, port numbers, access rules and the
 * program's memory first. A driver allocates each object inside a larger one of its own. The driver
 * leaves each object's `check` field NULL, and the kernel layer sets it under `--check`.
 */
#pragma once

#include <infiniband/verbs.h>
#include <rdma/ib_user_verbs.h>
#include <stdbool.h>

#include "check/work.h"
#include "link/shard.h"
#include "nic/core/comp_cntr.h"
#include "nic/core/mapping.h"
#include "nic/core/model.h"
#include "observe/counters.h"
#include "pin/pin.h"
#include "rundir/numbering.h"
#include "rundir/usage.h"

/* The driver's own part of a command, in the kernel layer's memory. */
struct udata {
	const void *request;
	size_t request_size;
	void *reply; /* zeroed; the kernel layer copies out reply_used bytes on success */
	size_t reply_size;
	size_t reply_used;
	/* Writes a reply to a user address that the request gave. Returns 0 or -EFAULT. */
	int (*write_user)(uint64_t address, const void *bytes, size_t size);
};

/* An adapter that this process has open. The kernel layer fills this in after open(). */
struct nic {
	const struct nic_config *config;
	struct counters *counters; /* COUNTER_SETS of them; the data path uses nic_counters() */
	struct numbering *numbering;
	struct usage usage; /* see resource.h */
	struct fault_set *faults;
	uint32_t first_qp_index; /* set when the adapter's port is opened */
	int spare_udp_socket;    /* from udp_port_prepare(); negative if there is none */
};

static inline struct counters *nic_counters(const struct nic *nic)
{
	return &nic->counters[shard_index];
}

/*
 * The actions that the provider promises to report through kernel/doorbell.h. To notice any others,
 * the device must poll the shared memory.
 */
enum nic_reports {
	NIC_REPORTS_POSTS = 1,
	NIC_REPORTS_ARMS = 2,
	NIC_REPORTS_RECEIVES = 4, /* a receive WQE is complete once its header is visible */
};

/* The kernel layer owns this. It sets `nic`, `mappings` and `pin`, and zeroes the rest. */
struct nic_context {
	struct nic *nic;
	struct mapping_space mappings;
	unsigned reports; /* enum nic_reports, for the queues made from now on */
	/*
	 * For a queue or a counter in the program's memory, while its object is being created.
	 * Fails if Linux could not pin that memory, and counts it as locked until the object is
	 * destroyed.
	 */
	int (*pin)(const struct nic_context *context, uint64_t address, uint64_t size,
		   bool is_written);
	/* Only checks that the range is mapped just now, with that access. */
	int (*fault_in)(uint64_t address, uint64_t size, bool is_written);
	void *driver_data;
};

/* How an object's events reach the program. Called under the engine's lock, or in a shard. */
struct nic_listener {
	void (*on_completion)(struct nic_listener *listener);
	void (*on_async_event)(struct nic_listener *listener, enum ibv_event_type event);
	bool (*has_unread_completion)(struct nic_listener *listener);
};

struct nic_pd {
	struct nic_context *context;
};

struct nic_mr_attr {
	uint64_t start;
	uint64_t length;
	uint64_t iova;
	uint32_t access; /* IBV_ACCESS_*, including IBV_ACCESS_OPTIONAL_RANGE */
};

static inline bool nic_access_writes(uint32_t access)
{
	return access & (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			 IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND);
}

struct nic_mr {
	struct nic_pd *pd;
	struct nic_mr_attr attr;
	struct pin pin;
	uint32_t lkey;
	uint32_t rkey;
	bool is_invalidated;   /* by a peer's send with invalidate; its keys no longer work */
	uint32_t window_count; /* how many memory windows are bound to it */
};

/* A memory window. */
struct nic_mw {
	struct nic_pd *pd;
	uint32_t rkey;
	enum ibv_mw_type type;
};

/* Device memory, which only MRs reach. */
struct nic_dm {
	struct nic_context *context;
	uint8_t *bytes;
	uint64_t length;
};

struct nic_ah {
	struct nic_pd *pd;
};

struct nic_cq_attr {
	uint32_t depth;
	uint32_t comp_vector;
	uint32_t flags; /* IB_UVERBS_CQ_FLAGS_* */
	bool has_channel;
	struct nic_buffer *buffer; /* for its entries; NULL unless the program gave one */
	struct nic_listener *listener;
};

struct engine_watch;

struct nic_cq {
	struct nic_context *context;
	uint32_t depth;                 /* reported to the program */
	struct engine_watch *arm_watch; /* set if the device may poll for the CQ being armed */
	struct check_cq *check;
	uint64_t shard_id; /* see engine/shards.h */
};

struct nic_srq {
	struct nic_pd *pd;
	struct check_qp *check;
	uint64_t shard_id;
};

struct nic_qp_attr {
	enum ibv_qp_type type;
	struct nic_cq *send_cq;
	struct nic_cq *recv_cq;
	struct nic_srq *srq; /* may be NULL */
	struct ibv_qp_cap cap;
	uint32_t create_flags;
	bool signal_all;
	struct nic_listener *listener;
};

struct nic_qp {
	struct nic_pd *pd;
	uint32_t qpn;
	struct ibv_qp_cap cap;  /* reported to the program */
	enum ibv_qp_type type;  /* the kernel layer sets it too, once the QP is made */
	bool has_late_doorbell; /* --fault late_read is holding back its posted requests */
	struct check_qp *check;
	uint64_t shard_id;
	/* The kernel layer sets these too. */
	struct nic_cq *send_cq;
	struct nic_cq *recv_cq;
	struct nic_srq *srq; /* may be NULL */
};

/* A multicast group. */
struct nic_mcast {
	union ibv_gid gid;
	uint16_t lid;
};

/* A QP at one moment, for `verbsim stats`. */
struct nic_qp_sample {
	enum ibv_qp_state state;
	uint32_t sends;    /* posted, and not yet finished by the adapter */
	uint32_t receives; /* posted, and not yet taken by a message */
	uint32_t receive_limit;
	bool has_srq;                      /* if set, the receive counts are the SRQ's */
	const struct fabric_address *peer; /* of a connected QP; or NULL */
};

/* One attribute of a driver's own ioctl method. */
struct nic_method_attr {
	uint16_t id;
	uint16_t size; /* in bytes, at most 8 */
	uint64_t value;
};

enum {
	NIC_METHOD_ATTR_LIMIT = 8
};

struct ib_port;

struct nic_driver {
	uint32_t comp_vectors;
	/* A stock provider's ibv_post_recv() must be followed by a doorbell call. */
	bool needs_receive_doorbell;
	uint32_t optional_access; /* those it has of IBV_ACCESS_ON_DEMAND and the flush rights */
	bool has_dma_bufs;
	bool takes_cq_buffers;
	bool checks_all_driver_data; /* by the rules of nic/core/udata.h, in every command */
	bool gets_rounded_depths;    /* its providers round queue depths up, to at most double */

	/* Called before the process's first context is made, and after its last is freed. */
	int (*open)(const struct nic_config *config, struct nic **nic);
	void (*close)(struct nic *nic);
	/*
	 * Called in a forked child, to drop the QPs and the port, which stay with the parent. The
	 * child keeps the other objects.
	 */
	void (*forget_qps)(struct nic *nic);

	/* `udata` is empty for the legacy command, which has no driver reply. */
	int (*query_device)(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
			    struct udata *udata);
	/* Adds the extended attributes, such as odp_caps. May be NULL if there are none. */
	void (*query_device_ex)(struct nic *nic, struct ib_uverbs_ex_query_device_resp *attr);
	int (*query_port)(struct nic *nic, struct ib_uverbs_query_port_resp *attr);
	/* A speed code that may not fit in active_speed. NULL if that always holds it. */
	uint32_t (*query_extended_speed)(struct nic *nic);
	/* In units of 100 Mb/s. */
	int (*query_port_speed)(struct nic *nic, uint64_t *speed);

	/* An entry of the port's GID table has come or gone. May be NULL. */
	void (*gids_changed)(struct nic *nic);

	int (*alloc_context)(struct nic_context *context, struct udata *udata);
	void (*free_context)(struct nic_context *context); /* may be NULL */

	int (*alloc_pd)(struct nic_context *context, struct udata *udata, struct nic_pd **pd);
	void (*free_pd)(struct nic_pd *pd);

	/*
	 * Linux pins the memory only after the driver's own checks. `pin_error` is the result of
	 * pinning (0, or -errno such as -EFAULT), which the driver returns once its checks pass.
	 */
	int (*reg_mr)(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		      struct udata *udata, struct nic_mr **mr);
	void (*dereg_mr)(struct nic_mr *mr);
	/* Gives the MR this PD and these attributes. Its keys stay. A failure leaves it unchanged.
	 */
	int (*rereg_mr)(struct nic_mr *mr, struct nic_pd *pd, const struct nic_mr_attr *attr,
			bool has_new_pages);
	/* Prefetches one range of an on-demand MR. */
	int (*advise_mr)(struct nic_pd *pd, const struct ibv_sge *range, bool is_written);
	/*
	 * A driver-specific ioctl method on an MR, whose handle is attribute 0x1000. Fills in
	 * `outputs` and returns their number, or -EPROTONOSUPPORT for an unknown method.
	 */
	int (*mr_method)(struct nic_mr *mr, uint16_t method,
			 struct nic_method_attr outputs[NIC_METHOD_ATTR_LIMIT]);

	int (*alloc_mw)(struct nic_pd *pd, enum ibv_mw_type type, struct nic_mw **mw);
	void (*dealloc_mw)(struct nic_mw *mw);

	int (*alloc_dm)(struct nic_context *context, uint64_t length, struct nic_dm **dm);
	void (*free_dm)(struct nic_dm *dm);
	/* `attr` is zero-based, and lies within the bytes of a struct nic_dm. */
	int (*reg_dm_mr)(struct nic_pd *pd, const struct nic_mr_attr *attr, struct nic_mr **mr);

	int (*create_ah)(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr,
			 struct udata *udata, struct nic_ah **ah);
	void (*destroy_ah)(struct nic_ah *ah);

	int (*create_cq)(struct nic_context *context, const struct nic_cq_attr *attr,
			 struct udata *udata, struct nic_cq **cq);
	int (*resize_cq)(struct nic_cq *cq, uint32_t depth, struct udata *udata);
	void (*destroy_cq)(struct nic_cq *cq);

	int (*query_comp_cntr_caps)(struct nic *nic, struct nic_comp_cntr_caps *caps);
	int (*create_comp_cntr)(struct nic_context *context,
				struct nic_buffer *const counts[NIC_COUNTS],
				struct nic_comp_cntr **cntr);
	int (*modify_comp_cntr)(struct nic_comp_cntr *cntr, const struct nic_count_change *change);
	/* `op_mask` is not empty, and the QP has no counter for any of those operations yet. */
	int (*attach_comp_cntr)(struct nic_qp *qp, struct nic_comp_cntr *cntr, uint32_t op_mask);
	void (*destroy_comp_cntr)(struct nic_comp_cntr *cntr);

	int (*create_srq)(struct nic_pd *pd, const struct ibv_srq_attr *attr,
			  struct nic_listener *listener, struct udata *udata, struct nic_srq **srq);
	int (*modify_srq)(struct nic_srq *srq, const struct ibv_srq_attr *attr, uint32_t mask,
			  struct udata *udata);
	int (*query_srq)(struct nic_srq *srq, struct ibv_srq_attr *attr);
	void (*destroy_srq)(struct nic_srq *srq);

	int (*create_qp)(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
			 struct nic_qp **qp);
	/* The driver checks the transition, with nic/core/qp_state.h, as Linux's drivers do. */
	int (*modify_qp)(struct nic_qp *qp, const struct ib_uverbs_modify_qp *attr,
			 struct udata *udata);
	int (*query_qp)(struct nic_qp *qp, uint32_t mask, struct ib_uverbs_query_qp_resp *attr);
	void (*destroy_qp)(struct nic_qp *qp);
	/* Called after create_qp() and each modify_qp(), and periodically. `sample` is zeroed. */
	void (*sample_qp)(struct nic_qp *qp, struct nic_qp_sample *sample);

	/* For a UD QP. Attaching again gives -EEXIST. destroy_qp() detaches what is left. */
	int (*attach_mcast)(struct nic_qp *qp, const struct nic_mcast *mcast);
	int (*detach_mcast)(struct nic_qp *qp, const struct nic_mcast *mcast);

	/*
	 * The data path, for an adapter that posts and polls through its driver. Each post takes
	 * one request and ignores its `next`. On a UD QP, `ah` replaces wr.ud.ah. A series of
	 * post_send() calls is followed by sq_doorbell().
	 */
	int (*post_send)(struct nic_qp *qp, const struct ibv_send_wr *wr, struct nic_ah *ah);
	int (*post_recv)(struct nic_qp *qp, const struct ibv_recv_wr *wr);
	int (*post_srq_recv)(struct nic_srq *srq, const struct ibv_recv_wr *wr);
	/* Returns the number of completions written to `wcs`. */
	int (*poll_cq)(struct nic_cq *cq, uint32_t limit, struct ib_uverbs_wc *wcs);
	int (*arm_cq)(struct nic_cq *cq, bool solicited_only);

	/* For an adapter with send rings whose doorbell is a POST_SEND command with no requests. */
	int (*post_send_ring)(struct nic_qp *qp);

	/* For an adapter that speaks InfiniBand's transports, and so has a connection manager. */
	struct ib_port *(*ib_port)(struct nic *nic);

	/* The doorbell calls of kernel/doorbell.h. Each may be NULL. */
	void (*sq_doorbell)(struct nic_qp *qp);
	void (*cq_armed)(struct nic_cq *cq);
	void (*qp_exposed)(struct nic_qp *qp);
	void (*cq_exposed)(struct nic_cq *cq);

	/*
	 * Puts the QP in the shard if it can, with nic/core/shard.h. post_send() and sq_doorbell()
	 * are then called inside that shard, rather than under the lock. May be NULL.
	 */
	void (*claim_qp)(struct nic_qp *qp, struct shard *shard);
};
