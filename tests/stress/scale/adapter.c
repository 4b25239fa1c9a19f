#include "adapter.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/verbs.h"

static const struct qp_kind *chosen_kind(void)
{
	const char *model = getenv("TEST_MODEL");

	return qp_kind_find(model ? model : "");
}

bool adapter_is(const char *model)
{
	return strcmp(chosen_kind()->model, model) == 0;
}

struct adapter adapter_open(void)
{
	struct adapter adapter = { .kind = chosen_kind() };
	char name[IBV_SYSFS_NAME_MAX];

	snprintf(name, sizeof(name), "%s_0", adapter.kind->model);
	adapter.context = device_open(name);
	assert_int_equal(ibv_query_device(adapter.context, &adapter.limits), 0);
	return adapter;
}
