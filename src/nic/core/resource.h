/*
 * The objects whose number an adapter limits. A limit belongs to the adapter, so all the processes
 * of its host share it. The model gives each limit, and a key of `--device` can raise it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum nic_resource {
	NIC_PDS,
	NIC_MRS,
	NIC_MR_BYTES, /* counted once for each registration */
	NIC_MWS,
	NIC_DM_BYTES,
	NIC_AHS,
	NIC_CQS,
	NIC_SRQS,
	NIC_QPS,
	NIC_COMP_CNTRS,
	NIC_RESOURCE_COUNT,
};

extern const struct nic_resource_names {
	const char *key;
	const char *plural;
	bool is_in_bytes;
} nic_resource_names[NIC_RESOURCE_COUNT];

struct nic;
struct nic_config;

/* 0 if the adapter lacks the resource, or does not limit it. */
uint64_t nic_limit(const struct nic_config *config, enum nic_resource resource);

/* Returns 0, or -ENOMEM at the limit. */
int nic_take(struct nic *nic, enum nic_resource resource, uint64_t amount);
void nic_give_back(struct nic *nic, enum nic_resource resource, uint64_t amount);

/* Takes one of the resource, and allocates its zeroed object. NULL if either fails. */
void *nic_allocate(struct nic *nic, enum nic_resource resource, size_t size);
void nic_release(struct nic *nic, enum nic_resource resource, void *object);

/* Refuses an object that the adapter has room for, but that one process cannot number. */
int nic_refuse_in_process(enum nic_resource resource, uint32_t limit);
