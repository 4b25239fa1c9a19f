/* Intel Omni-Path Host Fabric Interface. */
#pragma once

#include "nic/model.h"

extern const struct nic_model hfi1_model;
