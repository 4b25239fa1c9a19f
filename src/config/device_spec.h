/* The text of `--device MODEL[,KEY=VALUE...]`, for any model in nic_models[]. */
#pragma once

#include <stdio.h>

#include "config/run_config.h"
#include "text/word.h"

/* Gives the model called `name`, or NULL with a user_error. */
const struct nic_model *device_spec_model(struct word name, struct user_error *user_error);

/*
 * Adds a device to the run. It is on `host` unless the spec has an addr=. Returns 0, or -EINVAL
 * with a user_error.
 */
int device_spec_add(struct run_config *config, struct word spec, const struct in6_addr *host,
		    struct user_error *user_error);

/* Writes the spec from which device_spec_add() would rebuild this device. */
void device_spec_write(const struct nic_config *device, FILE *out);
