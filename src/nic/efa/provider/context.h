/*
 * The built-in EFA provider, libefa.so.1. It knows the device only as a provider knows hardware: by
 * the driver's replies (abi.h) and by the rings (rings.h). For the same calls it writes the same
 * bytes and gives the same errors as rdma-core's, but gives EINVAL where rdma-core's would crash.
 *
 * This header has the context, and the checks that all direct verbs share.
 */
#pragma once

#include <infiniband/efadv.h>
#include <stdatomic.h>

#include "nic/efa/abi.h"
#include "util/log.h"
#include "verbs/provider.h"

struct efa_user_qp;

/* An entry in the table that finds a QP by number. Live QPs differ in their numbers' low bits. */
struct efa_qp_slot {
	/* Stored with release once initialised; pollers acquire. */
	_Atomic(struct efa_user_qp *) qp;
	_Atomic uint16_t generation; /* how many QPs have had this slot */
};

/* Only the slots change after the context is opened. */
struct efa_user_context {
	struct core_context core;
	struct efa_context_reply queues; /* the limits on queue sizes */
	struct efa_device_reply device;
	uint32_t max_rdma_sge;
	struct efa_qp_slot *slots;
	uint32_t slot_mask;
};

static inline struct efa_user_context *to_efa_context(struct ibv_context *context)
{
	return container_of(context, struct efa_user_context, core.verbs.context);
}

/* `capability` is one of EFA_CAP_*. */
static inline bool efa_can(const struct efa_user_context *context, uint32_t capability)
{
	return context->device.device_caps & capability;
}

static inline struct efa_qp_slot *efa_slot_of(const struct efa_user_context *context, uint32_t qpn)
{
	return &context->slots[qpn & context->slot_mask];
}

/* A caller's structure has a field if its length, `inlen`, reaches the field's first byte. */
#define HAS_FIELD(attr, field, inlen) ((inlen) > offsetof(__typeof__(*(attr)), field))

/*
 * The first check of a direct verb: the device is an EFA, and `inlen` covers `last_field`, the last
 * field of the structure's oldest version.
 */
#define CHECK_DIRECT_VERB(context, attr, last_field, inlen)                                        \
	efa_check_direct_verb(__func__, context, inlen, offsetof(__typeof__(*(attr)), last_field))

int efa_check_adapter(const char *verb, struct ibv_context *context);
int efa_check_direct_verb(const char *verb, struct ibv_context *context, uint32_t inlen,
			  size_t last_offset);

/*
 * Copies the caller's structure, which may be older or newer than ours. Fields that it lacks become
 * 0. Returns -EINVAL if bytes beyond our version are not 0.
 */
int efa_import_attr(void *ours, size_t size, const void *theirs, uint32_t inlen);

/* -EOPNOTSUPP if `given` has bits that `offered` lacks. */
int efa_check_offered(const char *name, uint64_t given, uint64_t offered);

/* -EINVAL unless `value` is 0. */
int efa_check_unset(const char *name, uint64_t value);

int efa_create_comp_cntr(struct ibv_context *context, const struct ibv_comp_cntr_init_attr *attr,
			 struct ibv_comp_cntr **cntr);

/* A doorbell register, in a page of its own. */
struct efa_doorbell {
	_Atomic uint32_t *word;
	struct device_memory page;
};

int efa_doorbell_map(struct ibv_context *context, uint64_t key, uint32_t offset,
		     struct efa_doorbell *doorbell);

/* The release publishes all earlier writes to the rings. Pairs with efa_read_doorbell(). */
static inline void efa_doorbell_ring(const struct efa_doorbell *doorbell, uint32_t value)
{
	atomic_store_explicit(doorbell->word, value, memory_order_release);
}

static inline uint16_t efa_ah_number(const struct ibv_ah *ah)
{
	return ((const struct efa_ah_reply *)ah_driver_reply(ah))->ahn;
}
