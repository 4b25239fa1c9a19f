/* What all the examples share: opening a device, registering memory, and checking results. */
#pragma once

#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                           \
	((condition) ? (void)0                                                                     \
		     : errx(EXIT_FAILURE, "%s:%d: expected %s", __FILE__, __LINE__, #condition))

enum {
	PORT = 1,
	DEPTH = 16,
	PAGE = 4096,
};

static inline struct ibv_context *first_device_open(const char *model)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);

	if (!devices || !devices[0])
		errx(EXIT_FAILURE, "no RDMA device; run this under `verbsim run --device %s`",
		     model);
	struct ibv_context *context = ibv_open_device(devices[0]);
	CHECK(context);
	ibv_free_device_list(devices);
	return context;
}

static inline struct ibv_mr *region_create(struct ibv_pd *pd, size_t length, unsigned access)
{
	void *bytes;

	CHECK(posix_memalign(&bytes, PAGE, length) == 0);
	struct ibv_mr *mr = ibv_reg_mr(pd, memset(bytes, 0, length), length, access);
	CHECK(mr);
	return mr;
}

static inline void region_destroy(struct ibv_mr *mr)
{
	void *bytes = mr->addr;

	CHECK(ibv_dereg_mr(mr) == 0);
	free(bytes);
}

/* Fills memory with bytes that depend on their place and on `seed`. */
static inline void fill(void *bytes, size_t length, unsigned seed)
{
	for (size_t i = 0; i < length; i++)
		((uint8_t *)bytes)[i] = (uint8_t)(seed + i % 251);
}

/* Waits for the CQ's next completion, which must be a success. */
static inline struct ibv_wc await_success(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count;

	do
		count = ibv_poll_cq(cq, 1, &wc);
	while (count == 0);
	CHECK(count == 1);
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "%s (vendor error %u)", ibv_wc_status_str(wc.status),
		     wc.vendor_err);
	return wc;
}
