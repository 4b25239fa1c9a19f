#include "cli/quoting.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/._-+=,:%@"

static void write_quoted(const char *word, size_t length, FILE *out)
{
	bool has_newline = memchr(word, '\n', length);

	fputs(has_newline ? "\"$(printf %b '" : "'", out);
	for (const char *end = word + length; word < end; word++)
		if (*word == '\'')
			fputs("'\\''", out);
		else if (has_newline && (*word == '\n' || *word == '\\'))
			fputs(*word == '\n' ? "\\n" : "\\\\", out);
		else
			fputc(*word, out);
	fputs(has_newline ? "')\"" : "'", out);
}

void quoting_write_word(const char *word, FILE *out)
{
	size_t length = strlen(word);

	if (length && !word[strspn(word, PLAIN_BYTES)]) {
		fputs(word, out);
		return;
	}
	while (length && word[length - 1] == '\n')
		length--;
	write_quoted(word, length, out);
	/* $(...) would drop a final newline. A shell's IFS starts as space, tab and newline. */
	for (; word[length]; length++)
		fputs("\"${IFS#??}\"", out);
}

/* The length of the character that `text` starts with, or 0 if that is not one that XML allows. */
static size_t character_length(const char *text)
{
	size_t length =
		(unsigned char)*text < 0x80 ? 1 : (size_t)__builtin_clz(~((unsigned)*text << 24));
	json_t *valid =
		length <= 4 && strnlen(text, length) == length ? json_stringn(text, length) : NULL;

	json_decref(valid);
	return valid && strncmp(text, "\xef\xbf\xbe", 3) != 0 &&
			       strncmp(text, "\xef\xbf\xbf", 3) != 0
		       ? length
		       : 0;
}

/* `put_ascii` may write a character itself, and then returns true. */
static void write_escaped(const char *text, bool (*put_ascii)(char, FILE *), FILE *out)
{
	while (*text) {
		size_t length = character_length(text);

		if (length == 1 && put_ascii && put_ascii(*text, out))
			text++;
		else if (!length || (unsigned char)*text < ' ' || *text == '\x7f')
			fprintf(out, "\\x%02x", (unsigned char)*text++);
		else
			text += fwrite(text, length, 1, out) ? length : strlen(text);
	}
}

void quoting_write_plain(const char *text, FILE *out)
{
	write_escaped(text, NULL, out);
}

static bool put_for_xml(char character, FILE *out)
{
	if (!strchr("<>&\"'\n", character))
		return false;
	fprintf(out, "&#%d;", character);
	return true;
}

void quoting_write_xml(const char *text, FILE *out)
{
	write_escaped(text, put_for_xml, out);
}

static bool put_as_it_is(char character, FILE *out)
{
	fputc(character, out);
	return true;
}

json_t *quoting_json(const char *text)
{
	char *valid = NULL;
	json_t *string;
	size_t length;
	FILE *out = open_memstream(&valid, &length);

	if (!out)
		return NULL;
	write_escaped(text, put_as_it_is, out);
	string = fclose(out) ? NULL : json_string(valid);
	free(valid);
	return string;
}
