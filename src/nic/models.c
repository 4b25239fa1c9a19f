#include "nic/efa/model.h"
#include "nic/model.h"

const struct nic_model *const nic_models[] = { &efa_model, NULL };
