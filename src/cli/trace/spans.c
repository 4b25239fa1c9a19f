#include "cli/trace/spans.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/json.h"

enum {
	KEY_SIZE = FABRIC_ADDRESS_NAME_SIZE + 32,
	/* A completion is nearly always for one of its CQ's oldest requests. */
	SEARCH_LIMIT = 1024,
};

struct matching {
	const struct trace_record *records; /* indexed from 1 */
	struct span *spans;
	json_t *lists; /* for each process and CQ: the first and the last request that is done */
};

static json_t *list_of(struct matching *matching, const struct trace_record *record)
{
	char key[KEY_SIZE];

	snprintf(key, sizeof(key), "%d %u", record->pid, record->number);
	if (!json_object_get(matching->lists, key))
		json_object_set_new(matching->lists, key, json_object());
	return json_object_get(matching->lists, key);
}

static void set_end(json_t *list, const char *which, uint32_t span)
{
	json_object_set_new(list, which, json_integer(span));
}

static void on_done(struct matching *matching, uint32_t index)
{
	const struct trace_record *record = &matching->records[index];
	struct span *span = &matching->spans[record->span];
	json_t *list = list_of(matching, record);

	if (span->done)
		return;
	span->done = index;
	span->gives_completion = record->value;
	if (record->number == UINT32_MAX)
		span->end = index;
	else if (integer_at(list, "first"))
		matching->spans[integer_at(list, "last")].next = record->span;
	else
		set_end(list, "first", record->span);
	set_end(list, "last", record->span);
}

static uint32_t find_polled(const struct matching *matching, uint32_t first, uint64_t wr_id)
{
	for (unsigned steps = 0; first && steps < SEARCH_LIMIT; steps++) {
		const struct span *span = &matching->spans[first];

		if (!span->end && span->gives_completion && matching->records[first].value == wr_id)
			return first;
		first = span->next;
	}
	return 0;
}

/* Removes the ended requests up to `polled`, so that one that is never polled holds up no others.
 */
static void remove_ended(struct span *spans, json_t *list, uint32_t polled)
{
	uint32_t first = (uint32_t)integer_at(list, "first");
	uint32_t *link = &first;
	uint32_t kept = 0;

	for (uint32_t at = first; at != spans[polled].next; at = spans[at].next) {
		if (spans[at].end)
			continue;
		*link = at;
		link = &spans[at].next;
		kept = at;
	}
	*link = spans[polled].next;
	set_end(list, "first", first);
	if (!spans[polled].next)
		set_end(list, "last", kept);
}

/* A send's completion also ends the unsignaled sends that came before it on its QP. */
static void on_polled(struct matching *matching, uint32_t index)
{
	const struct trace_record *records = matching->records;
	json_t *list = list_of(matching, &records[index]);
	uint32_t first = (uint32_t)integer_at(list, "first");
	uint32_t polled = find_polled(matching, first, records[index].value);
	struct span *spans = matching->spans;

	if (!polled)
		return;
	spans[polled].end = index;
	for (uint32_t at = first; at != polled; at = spans[at].next)
		if (!spans[at].end && !spans[at].gives_completion &&
		    records[at].kind == records[polled].kind &&
		    records[at].qpn == records[polled].qpn)
			spans[at].end = index;
	remove_ended(spans, list, polled);
}

/* Going backwards, each request that is never polled ends when its queue is next emptied. */
static void end_the_rest(struct matching *matching, size_t count)
{
	json_t *emptyings = json_object();

	for (uint32_t index = (uint32_t)count; index; index--) {
		const struct trace_record *record = &matching->records[index];
		struct span *span = &matching->spans[index];
		char adapter[FABRIC_ADDRESS_NAME_SIZE];
		char key[KEY_SIZE];

		fabric_address_name(&record->own, adapter);
		snprintf(key, sizeof(key), "%d %s %u", record->pid, adapter, record->qpn);
		if (record->kind == TRACE_QUEUE_EMPTIED)
			json_object_set_new(emptyings, key, json_integer(index));
		else if (span->is_span && !span->end)
			span->end = (uint32_t)integer_at(emptyings, key);
	}
	json_decref(emptyings);
}

static void take(struct matching *matching, uint32_t index)
{
	const struct trace_record *record = &matching->records[index];
	bool has_span = record->span && record->span < index;

	if (record->kind == TRACE_SEND_POSTED || record->kind == TRACE_RECEIVE_POSTED)
		matching->spans[index].is_span = true;
	else if (record->kind == TRACE_BEGUN && !has_span)
		matching->spans[index] = (struct span){ .is_span = true, .begun = index };
	else if (record->kind == TRACE_BEGUN)
		matching->spans[record->span].begun = index;
	else if (record->kind == TRACE_WITHDRAWN && has_span)
		matching->spans[record->span].is_span = false;
	else if (record->kind == TRACE_DONE && has_span)
		on_done(matching, index);
	else if (record->kind == TRACE_POLLED)
		on_polled(matching, index);
}

struct span *spans_match(const struct trace_record *records, size_t count)
{
	struct matching matching = { records, calloc(count + 1, sizeof(struct span)),
				     json_object() };

	for (uint32_t index = 1; matching.spans && index <= count; index++)
		take(&matching, index);
	if (matching.spans)
		end_the_rest(&matching, count);
	json_decref(matching.lists);
	return matching.spans;
}
