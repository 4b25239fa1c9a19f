/* AWS Elastic Fabric Adapter. */
#pragma once

#include "nic/core/model.h"

extern const struct nic_model efa_model;
