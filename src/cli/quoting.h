/* Writes users' text so that it stays text. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* As one word of a POSIX shell's command line, which stays on one line. */
void quoting_write_word(const char *word, FILE *out);

/* For a terminal: control characters, and bytes that are not UTF-8, are written as \xNN. */
void quoting_write_plain(const char *text, FILE *out);

/* The same for XML's text and attributes. Newlines stay. */
void quoting_write_xml(const char *text, FILE *out);

/* A JSON string, in which bytes that are not UTF-8 appear as \xNN. NULL without memory. */
json_t *quoting_json(const char *text);
