/* Finding the function that a call would have reached without the hooks. */
#pragma once

/* Inside a wrapper of `function`. NULL, with errno EOPNOTSUPP, if its library is too old. */
#define STOCK(library, function, version)                                                          \
	((__typeof__(&(function)))stock_find(library, #function, version,                          \
					     __builtin_return_address(0)))

/* Nothing is cached: only verbs that make objects come here, and libraries come and go. */
void *stock_find(const char *library, const char *name, const char *version, const void *caller);
