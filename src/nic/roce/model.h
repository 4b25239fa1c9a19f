#pragma once

#include "nic/core/model.h"

extern const struct nic_model roce_model;
