#include "kernel/adapter.h"

#include <errno.h>
#include <string.h>

#include "config/run_config.h"
#include "kernel/cm/dispatch.h"
#include "kernel/injector.h"
#include "util/abandon.h"
#include "util/bits.h"
#include "util/entropy.h"
#include "util/log.h"

struct adapter {
	struct nic *nic;
	unsigned users;
	struct counters *counters; /* kept when the adapter closes: each set costs a file */
	uint64_t counters_id;
	struct sampler sampler;
};

static struct adapter adapters[RUN_DEVICE_LIMIT];

static int open_adapter(struct adapter *adapter, const struct nic_config *config)
{
	const struct nic_driver *driver = config->model->driver;
	struct nic_identity identity;
	int err = 0;

	if (!driver)
		return -EOPNOTSUPP;
	config->model->identify(config, &identity);
	if (!adapter->counters) {
		adapter->counters_id = entropy_draw();
		err = counters_attach(config->fabric, &identity.address, adapter->counters_id,
				      &adapter->counters);
	}
	if (!err)
		err = driver->open(config, &adapter->nic);
	if (err)
		return err;
	adapter->nic->config = config;
	adapter->nic->counters = adapter->counters;
	sampler_open(&adapter->sampler, config, &identity.address, adapter->counters_id);
	if (driver->ib_port)
		driver->ib_port(adapter->nic)->find_manager = cm_dispatch;
	injector_start(config);
	adapter->nic->faults = injector_faults(config);
	return 0;
}

int adapter_hold(const struct nic_config *config, struct nic **nic)
{
	struct adapter *adapter = &adapters[config->position];
	int err = adapter->users ? 0 : open_adapter(adapter, config);

	if (err) {
		log_warn("cannot open %s on the fabric '%s': %s%s", config->name,
			 config->fabric->directory, strerror(-err), log_advice(-err));
		return err;
	}
	adapter->users++;
	*nic = adapter->nic;
	return 0;
}

void adapter_drop(struct nic *nic)
{
	const struct nic_config *config = nic->config;

	if (--adapters[config->position].users)
		return;
	sampler_close(adapter_sampler(nic));
	config->model->driver->close(nic);
	injector_stop(config);
}

struct sampler *adapter_sampler(const struct nic *nic)
{
	return &adapters[nic->config->position].sampler;
}

void adapters_forget_all(void)
{
	for (size_t i = 0; i < ARRAY_SIZE(adapters); i++)
		roster_abandon(&adapters[i].sampler.roster);
	abandon(adapters, sizeof(adapters));
	memset(adapters, 0, sizeof(adapters));
	injectors_forget_all();
}
