/*
 * Tells the `verbsim` command when a program asks an adapter for a feature that it lacks. Programs
 * probe for features, so the command mentions the last one only if the program then fails.
 */
#pragma once

#include "nic/core/model.h"

/* Whether the adapter has the feature. Needs no lock, and keeps errno. */
bool features_require(const struct nic_config *config, enum nic_feature feature);
