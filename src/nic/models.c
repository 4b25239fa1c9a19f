#include "nic/core/model.h"
#include "nic/efa/model.h"
#include "nic/hfi1/model.h"
#include "nic/mana/model.h"
#include "nic/roce/model.h"

const struct nic_model *const nic_models[] = { &roce_model, &efa_model, &mana_model, &hfi1_model,
					       NULL };
