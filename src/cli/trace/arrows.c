#include "cli/trace/arrows.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/json.h"

enum {
	KEY_SIZE = 2 * FABRIC_ADDRESS_NAME_SIZE + TRACE_TEXT_SIZE + 32
};

/* Gives the list for packets that cannot be told apart from this one. */
static json_t *list_of(json_t *lists, const struct trace_record *packet)
{
	bool is_arrival = packet->kind == TRACE_PACKET_ARRIVED;
	char from[FABRIC_ADDRESS_NAME_SIZE];
	char to[FABRIC_ADDRESS_NAME_SIZE];
	char key[KEY_SIZE];

	fabric_address_name(is_arrival ? &packet->peer : &packet->own, from);
	fabric_address_name(is_arrival ? &packet->own : &packet->peer, to);
	snprintf(key, sizeof(key), "%s %s %x %x %s", from, to,
		 is_arrival ? packet->qpn : packet->peer_qpn, packet->number, packet->text);
	if (!json_object_get(lists, key))
		json_object_set_new_nocheck(lists, key, json_array());
	return json_object_get(lists, key);
}

/*
 * Several copies of a packet can be on their way at once, and some may be lost. Going backwards,
 * each sending takes the latest arrival that is left, so the earliest copies count as the lost
 * ones.
 */
uint32_t *arrows_match(const struct trace_record *records, const uint32_t *order, size_t count)
{
	uint32_t *sendings = calloc(count + 1, sizeof(*sendings));
	json_t *lists = json_object();

	while (sendings && count--) {
		const struct trace_record *record = &records[order[count]];
		json_t *arrivals;

		if (record->kind != TRACE_PACKET_ARRIVED && record->kind != TRACE_PACKET_SENT)
			continue;
		arrivals = list_of(lists, record);
		if (record->kind == TRACE_PACKET_ARRIVED) {
			json_array_append_new(arrivals, json_integer(order[count]));
		} else if (json_array_size(arrivals)) {
			sendings[json_integer_value(json_array_get(arrivals, 0))] = order[count];
			json_array_remove(arrivals, 0);
		}
	}
	json_decref(lists);
	return sendings;
}
