/* Opening devices, reading their counters, and waiting for completions and events. */
#include "support/verbs.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/suite.h"
#include "support/waiting.h"

static void close_context(void *context)
{
	assert_int_equal(ibv_close_device(context), 0);
}

struct ibv_context *device_open_with(const char *name,
				     struct ibv_context *(*open_device)(struct ibv_device *device))
{
	int count = 0;
	struct ibv_device **devices = ibv_get_device_list(&count);
	struct ibv_context *context = NULL;

	for (int i = 0; i < count; i++)
		if (strcmp(ibv_get_device_name(devices[i]), name) == 0)
			context = open_device(devices[i]);
	if (!context)
		fail_msg("cannot open %s, among %d devices: %s", name, count, strerror(errno));
	ibv_free_device_list(devices);
	suite_defer(close_context, context);
	return context;
}

struct ibv_context *device_open(const char *name)
{
	return device_open_with(name, ibv_open_device);
}

static uint64_t read_counter(struct ibv_context *context, const char *place, const char *name)
{
	char path[PATH_MAX];
	char text[32] = "";
	int fd;

	(void)snprintf(path, sizeof(path), "/sys/class/infiniband/%s/%s/%s",
		       ibv_get_device_name(context->device), place, name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		fail_msg("cannot read %s: %s", path, strerror(errno));
	close(fd);
	return strtoull(text, NULL, 10);
}

uint64_t port_counter(struct ibv_context *context, const char *name)
{
	return read_counter(context, "ports/1/hw_counters", name);
}

uint64_t device_counter(struct ibv_context *context, const char *name)
{
	return read_counter(context, "hw_counters", name);
}

int qp_move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	return ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE);
}

struct ibv_qp_attr qp_query(struct ibv_qp *qp, int mask)
{
	struct ibv_qp_init_attr created;
	struct ibv_qp_attr attr;

	assert_int_equal(ibv_query_qp(qp, &attr, mask, &created), 0);
	return attr;
}

struct ibv_wc cq_next(struct ibv_cq *cq)
{
	struct ibv_wc wc = { 0 };
	int polled;

	wait_until((polled = ibv_poll_cq(cq, 1, &wc)) != 0);
	assert_int_equal(polled, 1);
	return wc;
}

struct ibv_wc cq_next_success(struct ibv_cq *cq)
{
	struct ibv_wc wc = cq_next(cq);

	if (wc.status != IBV_WC_SUCCESS)
		fail_msg("request %llu: %s, vendor error %u", (unsigned long long)wc.wr_id,
			 ibv_wc_status_str(wc.status), wc.vendor_err);
	return wc;
}

void assert_cq_stays_empty(struct ibv_cq *cq)
{
	uint64_t deadline_ns = deadline_in_ms(QUIET_MS);
	struct ibv_wc wc;

	do
		assert_int_equal(ibv_poll_cq(cq, 1, &wc), 0);
	while (yield_before(deadline_ns));
}

struct ibv_wc expect_completion(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status)
{
	struct ibv_wc wc = cq_next(cq);

	assert_string_equal(ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	assert_int_equal(wc.wr_id, id);
	return wc;
}

void expect_failure(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status, uint32_t vendor_err)
{
	assert_int_equal(expect_completion(cq, id, status).vendor_err, vendor_err);
}

void cq_start_next(struct ibv_cq_ex *cq)
{
	struct ibv_poll_cq_attr attr = { 0 };
	int err;

	wait_until((err = ibv_start_poll(cq, &attr)) != ENOENT);
	assert_int_equal(err, 0);
}

struct ibv_cq *channel_next(struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq;
	void *cq_context;

	assert_true(becomes_readable(channel->fd, WAIT_LIMIT_MS));
	assert_int_equal(ibv_get_cq_event(channel, &cq, &cq_context), 0);
	ibv_ack_cq_events(cq, 1);
	return cq;
}

void *expect_async_event(struct ibv_context *context, enum ibv_event_type type)
{
	struct ibv_async_event event = { 0 };

	assert_true(becomes_readable(context->async_fd, WAIT_LIMIT_MS));
	assert_int_equal(ibv_get_async_event(context, &event), 0);
	ibv_ack_async_event(&event);
	assert_int_equal(event.event_type, type);
	if (type == IBV_EVENT_PORT_ERR || type == IBV_EVENT_PORT_ACTIVE)
		assert_int_equal(event.element.port_num, 1);
	return event.element.qp;
}

void assert_no_async_event(struct ibv_context *context)
{
	assert_false(becomes_readable(context->async_fd, QUIET_MS));
}
