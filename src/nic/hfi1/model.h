/* Intel Omni-Path Host Fabric Interface. */
#pragma once

#include "nic/core/model.h"

extern const struct nic_model hfi1_model;
