/* Whose verbs libraries a test is running on. support/with-provider chooses them. */
#pragma once

#include <stdbool.h>

/*
 * A cmocka group set-up: fails unless the libraries that were loaded are those that TEST_PROVIDER
 * names. Outside verbsim, that is `none`.
 */
int provider_confirm(void **state);

/* Whether the libraries have what rdma-core had in `release`. The built-in ones have everything. */
bool provider_since(unsigned release);

/* Whether a function is one of those that `--verbs system` puts in place of rdma-core's. */
bool is_hook(const void *function);
