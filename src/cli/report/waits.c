#include "cli/report/waits.h"

#include "cli/json.h"
#include "observe/process_stats.h"
#include "observe/trace.h"
#include "util/clock.h"

/* A process that is still waiting says so twice a second. */
#define FRESH_NS (1200 * NS_PER_MS)

enum {
	PRINTED_LIMIT = 8
};

static bool is_fresh(const json_t *wait, uint64_t now_ns)
{
	return now_ns - (uint64_t)integer_at(wait, "time_ns") < FRESH_NS;
}

static const json_t *wait_of(const struct waits *waits, json_int_t pid)
{
	char key[sizeof("-9223372036854775808")];

	snprintf(key, sizeof(key), "%lld", pid);
	return json_object_get(waits->by_process, key);
}

/* Without --hosts, a peer may be in another run or on another machine, and so be unseen. */
static bool all_wait(const struct waits *waits, const struct fabric_config *fabric, uint64_t now_ns)
{
	struct process_stats_copy *processes;
	ssize_t count = all_process_stats_read(fabric->directory, &processes);
	bool do_all = count > 0 && (fabric->host_count || fabric->link == FABRIC_LINK_LOCAL);

	for (ssize_t i = 0; do_all && i < count; i++)
		do_all = strcmp(processes[i].run_name, fabric->run_name) == 0
				 ? is_fresh(wait_of(waits, processes[i].header.pid), now_ns)
				 : fabric->host_count;
	if (count > 0)
		all_process_stats_free(processes, (size_t)count);
	return do_all;
}

static void mark_in_trace(const json_t *finding)
{
	if (trace_file)
		trace_add((struct trace_record){ .kind = TRACE_FINDING,
						 .pid = (int32_t)integer_at(finding, "pid"),
						 .qpn = TRACE_NO_QP },
			  text_at(finding, "kind"));
}

static bool is_news(const struct waits *waits, const char *key, const json_t *finding)
{
	return text_at(finding, "message")[0] && !json_object_get(waits->reported, key);
}

void waits_add(struct waits *waits, json_t *finding, struct findings *findings)
{
	char own_key[sizeof("-9223372036854775808")];
	uint64_t now_ns = clock_now_ns();
	unsigned printed = 0;
	const char *key;
	json_t *wait;

	if (!waits->by_process)
		*waits = (struct waits){ json_object(), json_object() };
	snprintf(own_key, sizeof(own_key), "%lld", integer_at(finding, "pid"));
	json_object_set_new(
		waits->by_process, own_key,
		json_pack("{sI sO}", "time_ns", (json_int_t)now_ns, "finding", finding));
	if (!is_news(waits, own_key, finding) ||
	    !all_wait(waits, &findings->options->config.fabric, now_ns))
		return;
	json_object_foreach(waits->by_process, key, wait) {
		finding = json_object_get(wait, "finding");
		if (!is_fresh(wait, now_ns) || !is_news(waits, key, finding))
			continue;
		json_object_set_new(waits->reported, key, json_true());
		if (!findings_add(findings, finding))
			continue;
		mark_in_trace(finding);
		if (printed++ < PRINTED_LIMIT)
			finding_print_fully(finding, stderr);
	}
}
