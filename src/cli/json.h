/* Reading the members of a JSON object that the command has made itself. */
#pragma once

#include <jansson.h>

/* "" if there is no such string. */
static inline const char *text_at(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text ? text : "";
}

/* 0 if there is no such number. */
static inline json_int_t integer_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}
