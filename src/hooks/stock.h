/* Finding the function that a call would have reached without the hooks. */
#pragma once

/* Use inside the hook of `function`. Gives NULL and EOPNOTSUPP if the stock library is too old. */
#define STOCK(library, function, version)                                                          \
	((__typeof__(&(function)))stock_find(library, #function, version,                          \
					     __builtin_return_address(0)))

/* Nothing is cached: only control verbs call this, and libraries can be unloaded. */
void *stock_find(const char *library, const char *name, const char *version, const void *caller);
