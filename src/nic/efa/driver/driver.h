/* The EFA driver. It makes the same checks as Linux's, in the same order, with the same errors. */
#pragma once

#include "nic/core/resource.h"
#include "nic/core/udata.h"
#include "nic/efa/abi.h"
#include "nic/efa/device/device.h"

extern const struct nic_driver efa_driver;

/* Counts a command that reached the device, as the real admin queue does. Returns `result`. */
int efa_count_command(struct efa_device *device, int result);

/* Counts a command that creates an object. A failure also increments the counter `failures`. */
int efa_count_creation(struct efa_device *device, enum efa_counter failures, int result);

/* Takes one of the adapter's resource, and numbers the object. Returns 0 or -ENOMEM. */
int efa_allocate_id(struct efa_device *device, enum nic_resource resource, struct id_table *table,
		    void *object, uint32_t *number);
void efa_free_id(struct efa_device *device, enum nic_resource resource, struct id_table *table,
		 uint32_t number);

/* The entries of efa_driver, by file. */
int efa_query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
		     struct udata *udata);
int efa_query_port(struct nic *nic, struct ib_uverbs_query_port_resp *attr);
uint32_t efa_query_extended_speed(struct nic *nic);
int efa_query_port_speed(struct nic *nic, uint64_t *speed);
int efa_alloc_context(struct nic_context *context, struct udata *udata);

int efa_alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **pd);
void efa_free_pd(struct nic_pd *pd);
int efa_reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
	       struct udata *udata, struct nic_mr **mr);
void efa_dereg_mr(struct nic_mr *mr);
int efa_mr_method(struct nic_mr *mr, uint16_t method,
		  struct nic_method_attr outputs[NIC_METHOD_ATTR_LIMIT]);
int efa_create_ah(struct nic_pd *pd, const struct ib_uverbs_ah_attr *attr, struct udata *udata,
		  struct nic_ah **ah);
void efa_destroy_ah(struct nic_ah *ah);

int efa_create_cq(struct nic_context *context, const struct nic_cq_attr *attr, struct udata *udata,
		  struct nic_cq **cq);
void efa_destroy_cq(struct nic_cq *cq);

int efa_query_comp_cntr_caps(struct nic *nic, struct nic_comp_cntr_caps *caps);
int efa_create_comp_cntr(struct nic_context *context, struct nic_buffer *const counts[NIC_COUNTS],
			 struct nic_comp_cntr **cntr);
int efa_modify_comp_cntr(struct nic_comp_cntr *cntr, const struct nic_count_change *change);
int efa_attach_comp_cntr(struct nic_qp *qp, struct nic_comp_cntr *cntr, uint32_t op_mask);
void efa_destroy_comp_cntr(struct nic_comp_cntr *cntr);

int efa_create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		  struct nic_qp **qp);
void efa_destroy_qp(struct nic_qp *qp);

int efa_modify_qp(struct nic_qp *qp, const struct ib_uverbs_modify_qp *attr, struct udata *udata);
int efa_query_qp(struct nic_qp *qp, uint32_t mask, struct ib_uverbs_query_qp_resp *attr);

static inline struct efa_cq *efa_cq_of(struct nic_cq *cq)
{
	return container_of(cq, struct efa_cq, base);
}

static inline struct efa_qp *efa_qp_of(struct nic_qp *qp)
{
	return container_of(qp, struct efa_qp, base);
}
