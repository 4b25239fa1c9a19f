/*
 * Each QP is a thread of its process, with packets and marks, and an arrow from each packet to its
 * arrival. Requests overlap, so they are asynchronous slices, named after their QP.
 */
#include "cli/trace/timeline.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "cli/json.h"
#include "cli/quoting.h"
#include "cli/trace/arrows.h"
#include "cli/trace/spans.h"
#include "config/hosts.h"
#include "fault/journal.h"
#include "util/bits.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/verb_names.h"

/* How wide a packet is drawn. Perfetto drops a slice that overlaps the next on its track. */
#define PACKET_US 0.02

enum {
	KEY_SIZE = 160,
	MANAGEMENT_QPN = 1,
	FIRST_THREAD_ID = 1 << 23, /* above every process id */
};

struct timeline {
	const struct run_config *config;
	struct trace_record *records; /* indexed from 1 */
	size_t count;
	FILE *out;
	bool has_event;
	uint64_t start_ns;
	uint64_t end_ns;
	json_t *specs;
	uint32_t *sendings; /* see arrows.h */
	/* Each of these is a table, with keys from key_of(). */
	json_t *threads;
	json_t *senders; /* the QP that is connected to a peer's */
};

struct key {
	char text[KEY_SIZE];
};

static struct key key_of(const struct fabric_address *from, const struct fabric_address *to,
			 uint32_t qpn, uint32_t number)
{
	char names[2][FABRIC_ADDRESS_NAME_SIZE];
	struct key key;

	fabric_address_name(from, names[0]);
	fabric_address_name(to, names[1]);
	snprintf(key.text, sizeof(key.text), "%s %s %x %x", names[0], names[1], qpn, number);
	return key;
}

static void put(struct timeline *timeline, json_t *event)
{
	if (!event)
		return;
	fputs(timeline->has_event ? ",\n" : "\n", timeline->out);
	json_dumpf(event, timeline->out, JSON_COMPACT | JSON_REAL_PRECISION(13));
	timeline->has_event = true;
	json_decref(event);
}

static double microseconds(const struct timeline *timeline, uint64_t time_ns)
{
	return (double)(time_ns - timeline->start_ns) / NS_PER_US;
}

/* Such as "roce_0 on host1". */
static struct user_error adapter_name(const struct timeline *timeline,
				      const struct fabric_address *address)
{
	struct user_error name = { "" };

	for (unsigned i = 0; !name.text[0] && i < hosts_adapter_count(timeline->config); i++) {
		const struct nic_config device = hosts_adapter(timeline->config, i);
		struct nic_identity identity = { 0 };
		char host[VALUE_TEXT_SIZE];

		device.model->identify(&device, &identity);
		if (fabric_address_equal(&identity.address, address))
			user_error_append(&name, "%s on %s", device.name,
					  hosts_describe(&device, host));
	}
	return name;
}

static void put_name(struct timeline *timeline, const char *what, int pid, json_int_t thread,
		     const char *name)
{
	put(timeline, json_pack("{ss ss si sI s{so}}", "ph", "M", "name", what, "pid", pid, "tid",
				thread, "args", "name", quoting_json(name)));
}

/* Gives the thread for a QP of the record's process, and names it the first time. */
static json_int_t thread_of(struct timeline *timeline, const struct trace_record *record,
			    uint32_t qpn)
{
	const struct key key = key_of(&record->own, &record->own, qpn, (uint32_t)record->pid);
	json_int_t thread = integer_at(timeline->threads, key.text);
	struct user_error name = { "" };

	if (thread)
		return thread;
	thread = FIRST_THREAD_ID + (json_int_t)json_object_size(timeline->threads);
	json_object_set_new(timeline->threads, key.text, json_integer(thread));
	if (!record->own.network)
		user_error_append(&name, "faults and findings");
	else if (qpn == TRACE_NO_QP)
		user_error_append(&name, "other packets");
	else if (qpn == MANAGEMENT_QPN && record->own.network != FABRIC_NETWORK_EFA)
		user_error_append(&name, "connection manager");
	else if (qpn & TRACE_SRQ_BIT)
		user_error_append(&name, "SRQ %u", qpn & ~TRACE_SRQ_BIT);
	else if (record->kind == TRACE_QUEUE_MADE)
		user_error_append(&name, "QP 0x%x (%s)", qpn, qp_type_name(record->number));
	else
		user_error_append(&name, "QP 0x%x", qpn);
	if (record->own.network)
		user_error_append(&name, " of %s", adapter_name(timeline, &record->own).text);
	put_name(timeline, "thread_name", record->pid, thread, name.text);
	return thread;
}

static json_t *event_at(struct timeline *timeline, const struct trace_record *record, uint32_t qpn,
			const char *phase, const char *category, const char *name)
{
	return json_pack("{ss ss so sf si sI}", "ph", phase, "cat", category, "name",
			 quoting_json(name), "ts", microseconds(timeline, record->time_ns), "pid",
			 record->pid, "tid", thread_of(timeline, record, qpn));
}

static json_t *with(json_t *event, const char *key, json_t *value)
{
	json_object_set_new(event, key, value);
	return event;
}

static void put_mark(struct timeline *timeline, const struct trace_record *record, uint32_t qpn,
		     const char *category, const char *name)
{
	struct user_error text = { "" };

	user_error_append(&text, "%s: %s", category, name);
	put(timeline,
	    with(event_at(timeline, record, qpn, "i", category, text.text), "s", json_string("t")));
}

/* An RC or UC packet names only its destination. */
static uint32_t sender_of(const struct timeline *timeline, const struct trace_record *packet)
{
	const json_t *sender = json_object_get(
		timeline->senders, key_of(&packet->own, &packet->peer, packet->peer_qpn, 0).text);

	return packet->qpn == TRACE_NO_QP && sender ? (uint32_t)json_integer_value(sender)
						    : packet->qpn;
}

static void put_packet(struct timeline *timeline, const struct trace_record *record, uint32_t qpn,
		       const char *category)
{
	json_t *event = event_at(timeline, record, qpn, "X", category, record->text);

	with(event, "dur", json_real(PACKET_US));
	put(timeline, with(event, "args", json_pack("{sI}", "psn", (json_int_t)record->number)));
}

static void on_sent(struct timeline *timeline, uint32_t index)
{
	const struct trace_record *record = &timeline->records[index];

	put_packet(timeline, record, sender_of(timeline, record), "sent");
	if (record->value)
		put_mark(timeline, record, sender_of(timeline, record), "retransmission",
			 record->text);
}

static void on_arrived(struct timeline *timeline, uint32_t index)
{
	const struct trace_record *record = &timeline->records[index];
	const struct trace_record *sent = &timeline->records[timeline->sendings[index]];
	json_t *head;

	put_packet(timeline, record, record->qpn, "arrived");
	if (sent == timeline->records)
		return;
	put(timeline,
	    with(event_at(timeline, sent, sender_of(timeline, sent), "s", "packet", "packet"), "id",
		 json_integer(index)));
	head = with(event_at(timeline, record, record->qpn, "f", "packet", "packet"), "id",
		    json_integer(index));
	put(timeline, with(head, "bp", json_string("e")));
}

static const char *outcome_of(const struct timeline *timeline, const struct span *span)
{
	const struct trace_record *end = &timeline->records[span->end];

	if (end->kind == TRACE_POLLED)
		return span->gives_completion ? end->text : "unsignaled";
	if (span->done)
		return end->kind == TRACE_DONE ? "done" : "done, but never polled";
	return "never done";
}

static void put_span(struct timeline *timeline, uint32_t index, const struct span *span)
{
	const struct trace_record *record = &timeline->records[index];
	const struct trace_record *begun = &timeline->records[span->begun];
	struct trace_record end = *record;
	json_t *details = json_pack("{ss}", "outcome", outcome_of(timeline, span));
	struct user_error name = { "" };
	char wr_id[sizeof("0xffffffffffffffff")];

	user_error_append(&name, record->qpn & TRACE_SRQ_BIT ? "SRQ %u " : "QP 0x%x ",
			  record->qpn & ~TRACE_SRQ_BIT);
	user_error_append(&name, "%s",
			  record->kind == TRACE_RECEIVE_POSTED ? "receive"
			  : span->begun                        ? begun->text
							       : "request");
	snprintf(wr_id, sizeof(wr_id), "%#" PRIx64, record->value);
	if (record->kind != TRACE_BEGUN)
		with(details, "wr_id", json_string(wr_id));
	if (span->begun)
		with(details, "bytes", json_integer((json_int_t)begun->value));
	if (span->done)
		with(details, "done_at_us",
		     json_real(microseconds(timeline, timeline->records[span->done].time_ns)));
	end.time_ns = span->end ? MAX_OF(timeline->records[span->end].time_ns, record->time_ns)
				: timeline->end_ns;
	put(timeline, with(with(event_at(timeline, record, record->qpn, "b", "request", name.text),
				"id", json_integer(index)),
			   "args", details));
	put(timeline, with(event_at(timeline, &end, record->qpn, "e", "request", name.text), "id",
			   json_integer(index)));
}

static void put_record(struct timeline *timeline, uint32_t index)
{
	const struct trace_record *record = &timeline->records[index];
	const char *spec = json_string_value(json_array_get(timeline->specs, record->value));

	switch (record->kind) {
	case TRACE_QUEUE_MADE:
		put_name(timeline, "process_name", record->pid,
			 thread_of(timeline, record, record->qpn), record->text);
		break;
	case TRACE_STATE_CHANGED:
		put_mark(timeline, record, record->qpn, "state", qp_state_name(record->number));
		json_object_set_new(timeline->senders,
				    key_of(&record->own, &record->peer, record->peer_qpn, 0).text,
				    json_integer(record->qpn));
		break;
	case TRACE_PACKET_SENT:
		on_sent(timeline, index);
		break;
	case TRACE_PACKET_ARRIVED:
		on_arrived(timeline, index);
		break;
	case TRACE_FAULT:
		put_mark(timeline, record, sender_of(timeline, record), "fault", spec ? spec : "");
		break;
	case TRACE_FINDING:
		put_mark(timeline, record, record->qpn, "finding", record->text);
		break;
	default:
		break;
	}
}

static void add_spec(unsigned number, struct word spec, void *specs)
{
	(void)number;
	json_array_append_new(specs, json_stringn(spec.start, spec.length));
}

/* A packet is recorded once it has been sent, which may be after the peer has recorded its arrival.
 */
static int compare_times(const void *one, const void *other, void *records)
{
	uint32_t indices[] = { *(const uint32_t *)one, *(const uint32_t *)other };
	uint64_t one_ns = ((const struct trace_record *)records)[indices[0]].time_ns;
	uint64_t other_ns = ((const struct trace_record *)records)[indices[1]].time_ns;

	if (one_ns != other_ns)
		return one_ns < other_ns ? -1 : 1;
	return indices[0] < indices[1] ? -1 : 1;
}

static int put_events(struct timeline *timeline)
{
	struct span *spans = spans_match(timeline->records, timeline->count);
	uint32_t *order = calloc(timeline->count + 1, sizeof(*order));
	int err = spans && order ? 0 : -ENOMEM;

	for (uint32_t i = 0; !err && i < timeline->count; i++)
		order[i] = i + 1;
	if (!err) {
		qsort_r(order, timeline->count, sizeof(*order), compare_times, timeline->records);
		timeline->sendings = arrows_match(timeline->records, order, timeline->count);
		err = timeline->sendings ? 0 : -ENOMEM;
	}
	for (size_t i = 0; !err && i < timeline->count; i++) {
		put_record(timeline, order[i]);
		if (spans[order[i]].is_span)
			put_span(timeline, order[i], &spans[order[i]]);
	}
	free(timeline->sendings);
	free(spans);
	free(order);
	return err;
}

/* Processes that outlive the run may still write to the file, so the records are copied. */
static int copy_records(struct timeline *timeline)
{
	timeline->count = MIN_OF(trace_file->count, TRACE_RECORD_LIMIT);
	timeline->records = calloc(timeline->count + 1, sizeof(*timeline->records));
	timeline->start_ns = NEVER_NS;
	for (size_t i = 1; timeline->records && i <= timeline->count; i++) {
		struct trace_record *record = &timeline->records[i];

		*record = trace_file->records[i - 1];
		record->text[sizeof(record->text) - 1] = '\0';
		if (record->kind == TRACE_UNWRITTEN)
			continue;
		timeline->start_ns = MIN_OF(timeline->start_ns, record->time_ns);
		timeline->end_ns = MAX_OF(timeline->end_ns, record->time_ns);
	}
	return timeline->records ? 0 : -ENOMEM;
}

static void put_cut(struct timeline *timeline, uint64_t left_out)
{
	double end_us = microseconds(timeline, timeline->end_ns);
	struct user_error text = { "" };

	user_error_append(&text,
			  "the trace is cut after %.3f ms, at its limit of %d records; %" PRIu64
			  " later ones are left out",
			  end_us / 1000, TRACE_RECORD_LIMIT, left_out);
	log_warn("%s", text.text);
	put(timeline, json_pack("{ss ss ss ss sf si si}", "ph", "i", "s", "g", "cat", "cut", "name",
				text.text, "ts", end_us, "pid", 0, "tid", 0));
}

int timeline_write(const struct run_config *config, int fd)
{
	struct timeline timeline = { .config = config,
				     .out = fdopen(fd, "a"),
				     .specs = json_array(),
				     .threads = json_object(),
				     .senders = json_object() };
	int err = timeline.out ? copy_records(&timeline) : -errno;

	if (err) {
		free(timeline.records);
		return err;
	}
	fault_journal_visit_specs(&config->fabric, add_spec, timeline.specs);
	fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", timeline.out);
	err = put_events(&timeline);
	if (trace_file->count > timeline.count)
		put_cut(&timeline, trace_file->count - timeline.count);
	fputs("\n]}\n", timeline.out);
	if (ferror(timeline.out) | fclose(timeline.out))
		err = -errno;
	free(timeline.records);
	return err;
}
