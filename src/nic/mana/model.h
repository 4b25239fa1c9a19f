/* Microsoft Azure Network Adapter. */
#pragma once

#include "nic/model.h"

extern const struct nic_model mana_model;
