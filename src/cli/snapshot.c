#include "cli/snapshot.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>

#include "cli/stats_file.h"
#include "text/values.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/verb_names.h"

static const enum common_counter rated_counters[] = {
	COUNTER_TX_PKTS,  COUNTER_TX_BYTES,     COUNTER_RX_PKTS,
	COUNTER_RX_BYTES, COUNTER_RETRANS_PKTS, COUNTER_RX_DROPS,
};

struct comparison {
	struct fabric_config fabric;
	const struct snapshot *earlier;
	const struct snapshot *now;
};

/* A range of consecutive processes in a snapshot. */
struct process_range {
	const struct process_stats_copy *first;
	const struct process_stats_copy *end;
};

static int compare_hosts(const struct process_stats_copy *a, const struct process_stats_copy *b)
{
	return memcmp(&a->header.host, &b->header.host, sizeof(a->header.host));
}

static int compare_adapters(const struct process_stats_copy *a, const struct process_stats_copy *b)
{
	int order = compare_hosts(a, b);

	return order ? order
		     : memcmp(&a->header.adapter, &b->header.adapter, sizeof(a->header.adapter));
}

static int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_processes(const void *left, const void *right)
{
	const struct process_stats_copy *a = left;
	const struct process_stats_copy *b = right;
	int order = compare_adapters(a, b);

	if (!order)
		order = compare_numbers(a->header.pid, b->header.pid);
	return order ? order : compare_numbers(a->header.counters_id, b->header.counters_id);
}

static int compare_qps(const void *a, const void *b)
{
	return compare_numbers(((const struct process_stats_qp *)a)->qpn,
			       ((const struct process_stats_qp *)b)->qpn);
}

static const struct nic_model *model_of(const struct process_stats_copy *process)
{
	for (size_t i = 0; nic_models[i]; i++)
		if (strcmp(nic_models[i]->name, process->header.model) == 0)
			return nic_models[i];
	return NULL;
}

static bool is_on(const struct process_stats_copy *process, const struct named_host *host)
{
	return host->number < 0 ? IN6_ARE_ADDR_EQUAL(&process->header.host, &host->address)
				: process->header.host_number == host->number;
}

int snapshot_take(const char *directory, const struct named_host *host, struct snapshot *snapshot)
{
	ssize_t count;

	*snapshot = (struct snapshot){ .taken_at_ns = clock_now_ns() };
	count = all_process_stats_read(directory, &snapshot->processes);
	if (count <= 0)
		return (int)count;
	for (ssize_t i = 0; i < count; i++) {
		struct process_stats_copy *process = &snapshot->processes[i];

		if (!model_of(process) || (host && !is_on(process, host))) {
			free(process->qps);
			continue;
		}
		qsort(process->qps, process->qp_count, sizeof(*process->qps), compare_qps);
		snapshot->processes[snapshot->count++] = *process;
	}
	qsort(snapshot->processes, snapshot->count, sizeof(*snapshot->processes),
	      compare_processes);
	return 0;
}

static json_t *describe_peer(const struct process_stats_qp *qp)
{
	char address[VALUE_TEXT_SIZE];

	if (!(qp->flags & PROCESS_STATS_HAS_PEER))
		return json_null();
	if (qp->flags & PROCESS_STATS_PEER_HAS_GID)
		format_host(&qp->peer_gid, address);
	else
		snprintf(address, sizeof(address), "LID %u", qp->peer_lid);
	return json_pack("{ss sI}", "address", address, "qpn", (json_int_t)qp->peer_qpn);
}

static json_t *describe_qp(const struct process_stats_qp *qp)
{
	return json_pack("{sI ss ss sI sI sI sI sb so}", "qpn", (json_int_t)qp->qpn, "type",
			 qp_type_name(qp->type), "state", qp_state_name(qp->state), "sends",
			 (json_int_t)qp->sends, "send_limit", (json_int_t)qp->send_limit,
			 "receives", (json_int_t)qp->receives, "receive_limit",
			 (json_int_t)qp->receive_limit, "srq", qp->flags & PROCESS_STATS_HAS_SRQ,
			 "peer", describe_peer(qp));
}

/*
 * Takes ownership of both arguments. Returns NULL if either is NULL or memory runs out, so that an
 * allocation failure propagates up to the whole document.
 */
static json_t *append(json_t *array, json_t *item)
{
	if (!json_array_append_new(array, item))
		return array;
	json_decref(array);
	return NULL;
}

/*
 * How much a counter has grown between the snapshots. 0 for a process that is missing from the
 * earlier one, since its counts may predate that snapshot.
 */
static uint64_t growth(const struct comparison *comparison,
		       const struct process_stats_copy *process, enum common_counter counter)
{
	const struct snapshot *earlier = comparison->earlier;
	const struct process_stats_copy *before =
		earlier->count ? bsearch(process, earlier->processes, earlier->count,
					 sizeof(*process), compare_processes)
			       : NULL;

	return before ? process->counters.value[counter] - before->counters.value[counter] : 0;
}

static json_t *describe_rates(const struct comparison *comparison, struct process_range range)
{
	double seconds = (double)(comparison->now->taken_at_ns - comparison->earlier->taken_at_ns) /
			 NS_PER_S;
	json_t *rates = json_object();

	for (size_t i = 0; i < ARRAY_SIZE(rated_counters); i++) {
		double total = 0;

		for (const struct process_stats_copy *process = range.first; process < range.end;
		     process++)
			total += (double)growth(comparison, process, rated_counters[i]);
		json_object_set_new(rates, model_of(range.first)->counters[rated_counters[i]].name,
				    json_real(total / seconds));
	}
	return rates;
}

static json_t *describe_process(const struct comparison *comparison,
				const struct process_stats_copy *process)
{
	const struct process_stats_header *header = &process->header;
	uint64_t now_ns = comparison->now->taken_at_ns;
	uint64_t age_ns =
		header->sampled_at_ns ? now_ns - MIN_OF(header->sampled_at_ns, now_ns) : 0;
	json_t *qps = json_array();

	for (size_t i = 0; i < process->qp_count; i++)
		qps = append(qps, describe_qp(&process->qps[i]));
	return json_pack("{si ss sI so so so}", "pid", header->pid, "command", header->command,
			 "sample_age_ms", (json_int_t)(age_ns / NS_PER_MS), "counters",
			 stats_name_counters(model_of(process), &process->counters), "rates",
			 describe_rates(comparison, (struct process_range){ process, process + 1 }),
			 "qps", qps);
}

static json_t *describe_adapter(const struct comparison *comparison, struct process_range range)
{
	const struct process_stats_header *header = &range.first->header;
	json_t *processes = json_array();
	struct counters totals = { 0 };

	/* This fails if the fabric has just been removed, which leaves nothing to add up. */
	(void)counters_sum_adapter(&comparison->fabric, &header->adapter, &totals);
	for (const struct process_stats_copy *process = range.first; process < range.end; process++)
		processes = append(processes, describe_process(comparison, process));
	return json_pack("{ss ss so so so}", "name", header->device, "model", header->model,
			 "counters", stats_name_counters(model_of(range.first), &totals), "rates",
			 describe_rates(comparison, range), "processes", processes);
}

/* Takes from `rest`, which is not empty, the first process and those that compare equal to it. */
static struct process_range take_equal_range(struct process_range *rest,
					     int (*compare)(const struct process_stats_copy *,
							    const struct process_stats_copy *))
{
	const struct process_stats_copy *first = rest->first;

	while (rest->first < rest->end && compare(first, rest->first) == 0)
		rest->first++;
	return (struct process_range){ first, rest->first };
}

/* A host of a run without --hosts goes by its address. */
static void name_host(const struct process_stats_header *header, char name[VALUE_TEXT_SIZE])
{
	if (header->host_number < 0)
		format_host(&header->host, name);
	else
		snprintf(name, VALUE_TEXT_SIZE, HOST_PREFIX "%d", header->host_number);
}

static json_t *describe_host(const struct comparison *comparison, struct process_range range)
{
	json_t *adapters = json_array();
	char address[VALUE_TEXT_SIZE];
	char name[VALUE_TEXT_SIZE];

	format_host(&range.first->header.host, address);
	name_host(&range.first->header, name);
	while (range.first < range.end)
		adapters = append(
			adapters,
			describe_adapter(comparison, take_equal_range(&range, compare_adapters)));
	return json_pack("{ss ss so}", "name", name, "address", address, "adapters", adapters);
}

json_t *snapshot_describe(const char *directory, const struct snapshot *earlier,
			  const struct snapshot *now)
{
	struct comparison comparison = { .earlier = earlier, .now = now };
	struct process_range rest = { now->processes,
				      now->count ? now->processes + now->count : now->processes };
	json_t *hosts = json_array();

	files_path(comparison.fabric.directory, "%s", directory);
	while (rest.first != rest.end)
		hosts = append(hosts,
			       describe_host(&comparison, take_equal_range(&rest, compare_hosts)));
	return json_pack("{so}", "hosts", hosts);
}
