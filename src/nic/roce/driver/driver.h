/*
 * The roce driver: what it adds to the InfiniBand core in nic/ib. Its ABI is Soft-RoCE's, and its
 * behaviour is that of a card that follows the InfiniBand specification.
 */
#pragma once

#include "nic/ib/device.h"

struct roce_device {
	struct ib_device base;
	struct id_table ahs;  /* an AH's number is its id plus one */
	struct ib_ah null_ah; /* for a request that names no AH, and so fails */
};

static inline struct roce_device *roce_device_of(const struct ib_device *device)
{
	return container_of(device, struct roce_device, base);
}

extern const struct nic_driver roce_driver;

/* address.c */
int roce_resolve_av(const struct ib_device *device, const struct ib_uverbs_qp_dest *dest,
		    bool is_for_ah, struct ib_destination *destination);
bool roce_amend_av(const struct ib_route *from, const struct ib_packet *packet, struct ud_av *av);
uint64_t roce_number_host(const struct ib_device *device);
struct fabric_address roce_locate_host(const struct ib_device *device, uint64_t number);
int roce_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		   struct nic_ah **created);
void roce_destroy_ah(struct nic_ah *base);
void roce_gids_changed(struct nic *nic);

/* memory.c */
int roce_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		struct udata *udata, struct nic_mr **mr);
int roce_rereg_mr(struct nic_mr *mr, struct nic_pd *pd, const struct nic_mr_attr *attr,
		  bool has_new_pages);
int roce_advise_mr(struct nic_pd *pd, const struct ibv_sge *range, bool is_written);

/* query.c */
struct ib_uverbs_query_device_resp roce_limits(const struct nic_config *config);
int roce_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		      struct udata *udata);
void roce_query_device_ex(struct nic *nic, struct ib_uverbs_ex_query_device_resp *attr);
int roce_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr);
int roce_query_port_speed(struct nic *nic, uint64_t *speed);

/* queues.c */
void roce_shape_ring(enum ib_queue_kind kind, uint32_t depth, struct ib_queue *queue);
void roce_initialise_ring(const struct ib_queue *queue);
size_t roce_describe_ring(const struct ib_queue *queue, void *record);
void roce_round_up(struct ibv_qp_cap *cap);
int roce_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		   struct nic_cq **cq);
int roce_create_srq(struct nic_pd *pd, const struct ibv_srq_attr *attr,
		    struct nic_listener *listener, struct udata *udata, struct nic_srq **srq);
int roce_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		   struct nic_qp **qp);
int roce_modify_qp(struct nic_qp *base, const struct ib_uverbs_modify_qp *attr,
		   struct udata *udata);

/* send_queue.c */
void roce_fetch_sends(struct ib_qp *qp);
int roce_post_send_ring(struct nic_qp *base);
