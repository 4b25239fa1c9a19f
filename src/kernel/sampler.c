#include "kernel/sampler.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "engine/work.h"
#include "util/log.h"

#define SLICE_NS (100 * NS_PER_US)
#define BETWEEN_SLICES_NS (25 * NS_PER_MS)
#define BETWEEN_ROUNDS_NS (250 * NS_PER_MS)
#define NO_ENTRY UINT32_MAX

enum {
	QPS_PER_CLOCK_READING = 8
};

static void sample(struct sampler *sampler, uint32_t index)
{
	struct nic_qp *qp = id_table_find(&sampler->qps, index);
	struct nic_qp_sample found = { 0 };
	struct process_stats_qp *entry;

	if (!qp)
		return;
	sampler->config->model->driver->sample_qp(qp, &found);
	entry = &sampler->process_stats.file->qps[index];
	/* Skip an unchanged entry: any store would make the kernel write the page to disk again. */
	if (entry->state == found.state && entry->sends == found.sends &&
	    entry->receives == found.receives && entry->receive_limit == found.receive_limit)
		return;
	entry->state = (uint8_t)found.state;
	entry->sends = found.sends;
	entry->receives = found.receives;
	entry->receive_limit = found.receive_limit;
	entry->flags |= found.has_srq ? PROCESS_STATS_HAS_SRQ : 0;
}

static void sample_slice(struct timer *timer, uint64_t now_ns)
{
	struct sampler *sampler = container_of(timer, struct sampler, timer);
	uint64_t stop_ns = clock_now_ns() + SLICE_NS;

	sampler->process_stats.file->header.sampled_at_ns = now_ns;
	while (sampler->next < sampler->qps.size) {
		sample(sampler, sampler->next++);
		if (sampler->next % QPS_PER_CLOCK_READING == 0 && clock_now_ns() > stop_ns) {
			engine_set_timer(timer, now_ns + BETWEEN_SLICES_NS);
			return;
		}
	}
	sampler->next = 0;
	engine_set_timer(timer, now_ns + BETWEEN_ROUNDS_NS);
}

static void report_failure(const struct sampler *sampler, const char *what, int err)
{
	log_debug("`verbsim stats` will not show %s of %s: %s", what, sampler->config->name,
		  strerror(-err));
}

void sampler_open(struct sampler *sampler, const struct nic_config *config,
		  const struct fabric_address *adapter, uint64_t counters_id)
{
	struct process_stats_header header = {
		.counters_id = counters_id,
		.host = config->host,
		.host_number = config->fabric->host_count ? (int32_t)config->host_number : -1,
		.adapter = *adapter,
	};
	int err;

	*sampler = (struct sampler){ .config = config };
	timer_init(&sampler->timer, sample_slice);
	if (!config->model->driver->sample_qp)
		return;
	(void)snprintf(header.command, sizeof(header.command), "%s", program_invocation_short_name);
	(void)snprintf(header.model, sizeof(header.model), "%s", config->model->name);
	(void)snprintf(header.device, sizeof(header.device), "%s", config->name);
	err = process_stats_open(&sampler->process_stats, config->fabric, &header);
	if (err)
		report_failure(sampler, "this user", err);
}

void sampler_close(struct sampler *sampler)
{
	process_stats_close(&sampler->process_stats, sampler->config->fabric);
	id_table_free(&sampler->qps);
}

static int make_entry(struct sampler *sampler, struct nic_qp *qp, uint32_t *index)
{
	int err = id_table_add(&sampler->qps, qp, PROCESS_STATS_QP_LIMIT, index);

	if (err)
		return err;
	err = process_stats_reserve(&sampler->process_stats, *index + 1);
	if (err)
		id_table_remove(&sampler->qps, *index);
	return err;
}

uint32_t sampler_add(struct sampler *sampler, struct nic_qp *qp, enum ibv_qp_type type)
{
	uint32_t index;
	int err = sampler->process_stats.file ? make_entry(sampler, qp, &index) : -EBADF;

	if (err) {
		report_failure(sampler, "a QP", err);
		return NO_ENTRY;
	}
	sampler->process_stats.file->qps[index] = (struct process_stats_qp){
		.type = (uint8_t)type,
		.qpn = qp->qpn,
		.send_limit = qp->cap.max_send_wr,
	};
	sample(sampler, index);
	sampler->process_stats.file->qps[index].flags |= PROCESS_STATS_IN_USE;
	if (sampler->qps.used == 1)
		sample_slice(&sampler->timer, clock_now_ns());
	return index;
}

void sampler_note_change(struct sampler *sampler, uint32_t entry,
			 const struct ib_uverbs_modify_qp *attr)
{
	struct process_stats_qp *qp;

	if (entry == NO_ENTRY)
		return;
	sample(sampler, entry);
	qp = &sampler->process_stats.file->qps[entry];
	if (qp->state == IBV_QPS_RESET)
		qp->flags &= ~(PROCESS_STATS_HAS_PEER | PROCESS_STATS_PEER_HAS_GID);
	if (attr->attr_mask & IBV_QP_SQ_PSN)
		qp->first_sq_psn = attr->sq_psn;
	if (attr->attr_mask & IBV_QP_RQ_PSN)
		qp->first_rq_psn = attr->rq_psn;
	if (!(attr->attr_mask & IBV_QP_DEST_QPN))
		return;
	qp->peer_qpn = attr->dest_qp_num;
	qp->peer_lid = attr->dest.dlid;
	memcpy(&qp->peer_gid, attr->dest.dgid, sizeof(qp->peer_gid));
	qp->flags |=
		PROCESS_STATS_HAS_PEER | (attr->dest.is_global ? PROCESS_STATS_PEER_HAS_GID : 0);
}

void sampler_remove(struct sampler *sampler, uint32_t entry)
{
	if (entry == NO_ENTRY)
		return;
	sampler->process_stats.file->qps[entry].flags = 0;
	id_table_remove(&sampler->qps, entry);
	if (sampler->qps.used)
		return;
	engine_set_timer(&sampler->timer, NEVER_NS);
	sampler->process_stats.file->header.sampled_at_ns = 0;
}
