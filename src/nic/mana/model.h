/* Microsoft Azure Network Adapter. */
#pragma once

#include "nic/core/model.h"

extern const struct nic_model mana_model;
