/* AWS Elastic Fabric Adapter. */
#pragma once

#include "nic/model.h"

extern const struct nic_model efa_model;
