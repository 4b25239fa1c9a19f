#include "kernel/netlink/resources.h"

#include <infiniband/verbs.h>

#include "kernel/fs/device_node.h"
#include "observe/counters.h"
#include "observe/process_stats.h"
#include "rundir/usage.h"
#include "util/bits.h"

enum {
	QP_ENTRY_LIMIT = 128 /* bytes */
};

static struct fabric_address address_of(const struct nic_config *config)
{
	struct nic_identity identity;

	config->model->identify(config, &identity);
	return identity.address;
}

int nldev_send_summary(struct exchange *exchange, const struct nic_config *config)
{
	static const struct {
		const char *name;
		enum nic_resource resource;
	} rows[] = { { "pd", NIC_PDS },
		     { "cq", NIC_CQS },
		     { "qp", NIC_QPS },
		     { "mr", NIC_MRS },
		     { "srq", NIC_SRQS } };
	const struct fabric_address address = address_of(config);
	uint64_t totals[USAGE_KINDS];
	size_t summary;

	usage_sum(config->fabric, &address, totals);
	reply_put_device(exchange, config);
	summary = reply_begin_nest(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY);
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		size_t entry = reply_begin_nest(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);

		reply_put_string(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, rows[i].name);
		reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR, uint64_t,
				 totals[rows[i].resource]);
		reply_end_nest(exchange, entry);
	}
	reply_end_nest(exchange, summary);
	return reply_send(exchange);
}

static void put_qp(struct exchange *exchange, const struct process_stats_qp *qp, uint32_t pid)
{
	size_t entry = reply_begin_nest(exchange, RDMA_NLDEV_ATTR_RES_QP_ENTRY);

	reply_put_number(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t, ONLY_PORT);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_LQPN, uint32_t, qp->qpn);
	if (qp->type == IBV_QPT_RC || qp->type == IBV_QPT_UC) {
		reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_RQPN, uint32_t,
				 qp->flags & PROCESS_STATS_HAS_PEER ? qp->peer_qpn : 0);
		reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_RQ_PSN, uint32_t, qp->first_rq_psn);
	}
	reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_SQ_PSN, uint32_t, qp->first_sq_psn);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_TYPE, uint8_t, qp->type);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_STATE, uint8_t, qp->state);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_RES_PID, uint32_t, pid);
	reply_end_nest(exchange, entry);
}

static int send_qps_of(struct exchange *exchange, const struct nic_config *config,
		       const struct process_stats_copy *process)
{
	size_t next = 0;
	int err = 0;

	while (!err && next < process->qp_count) {
		size_t table;

		reply_put_device(exchange, config);
		table = reply_begin_nest(exchange, RDMA_NLDEV_ATTR_RES_QP);
		while (next < process->qp_count &&
		       exchange->used + QP_ENTRY_LIMIT <= REPLY_PAYLOAD_LIMIT)
			put_qp(exchange, &process->qps[next++], process->header.pid);
		reply_end_nest(exchange, table);
		err = reply_send(exchange);
	}
	return err;
}

int nldev_send_qps(struct exchange *exchange, const struct nic_config *config)
{
	const struct fabric_address address = address_of(config);
	struct process_stats_copy *processes = NULL;
	ssize_t count = all_process_stats_read(config->fabric->directory, &processes);
	int err = (int)MIN_OF(count, 0);

	for (ssize_t i = 0; !err && i < count; i++)
		if (fabric_address_equal(&processes[i].header.adapter, &address))
			err = send_qps_of(exchange, config, &processes[i]);
	all_process_stats_free(processes, MAX_OF(count, 0));
	return err;
}

int nldev_send_counters(struct exchange *exchange, const struct nic_config *config)
{
	const struct fabric_address address = address_of(config);
	const struct nic_model *model = config->model;
	struct counters totals;
	int err = counters_sum_adapter(config->fabric, &address, &totals);
	size_t table;

	if (err)
		return err;
	reply_put_device(exchange, config);
	reply_put_number(exchange, RDMA_NLDEV_ATTR_PORT_INDEX, uint32_t, ONLY_PORT);
	table = reply_begin_nest(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	for (size_t i = 0; i < model->counter_count; i++) {
		size_t entry;

		if (model->counters[i].place != NIC_COUNTER_PORT)
			continue;
		entry = reply_begin_nest(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);
		reply_put_string(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
				 model->counters[i].name);
		reply_put_number(exchange, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, uint64_t,
				 totals.value[nic_counter_index(model, i)]);
		reply_end_nest(exchange, entry);
	}
	reply_end_nest(exchange, table);
	return reply_send(exchange);
}
