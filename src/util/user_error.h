/* Why some input was refused, in words for the user: the value, the limit and the fix. */
#pragma once

struct user_error {
	char text[1024];
};

/* Sets the text and returns -EINVAL. */
int refuse_input(struct user_error *user_error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds to the text, such as the next item of a list. */
void user_error_append(struct user_error *user_error, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
