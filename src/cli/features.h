/* What the command says of the features that some adapters lack. */
#pragma once

#include "nic/core/model.h"

/* Prints one line: that the device lacks the feature, and which models have it. */
void features_explain_lack(const struct nic_config *device, enum nic_feature feature);
