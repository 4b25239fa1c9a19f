#include "kernel/adapter.h"

#include <errno.h>
#include <string.h>

#include "config/run_config.h"
#include "util/log.h"

struct adapter {
	struct nic *nic;
	unsigned users;
	struct counters *counters; /* kept when the adapter closes: each set costs a file */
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
	if (!adapter->counters)
		err = counters_attach(config->fabric, &identity.address, &adapter->counters);
	if (!err)
		err = driver->open(config, &adapter->nic);
	if (err)
		return err;
	adapter->nic->config = config;
	adapter->nic->counters = adapter->counters;
	return 0;
}

int adapter_hold(const struct nic_config *config, struct nic **nic)
{
	struct adapter *adapter = &adapters[config->position];
	int err = adapter->users ? 0 : open_adapter(adapter, config);

	if (err) {
		log_warn("cannot open %s on the fabric '%s': %s", config->name,
			 config->fabric->directory, strerror(-err));
		return err;
	}
	adapter->users++;
	*nic = adapter->nic;
	return 0;
}

void adapter_drop(struct nic *nic)
{
	if (--adapters[nic->config->position].users == 0)
		nic->config->model->driver->close(nic);
}

void adapters_forget_all(void)
{
	memset(adapters, 0, sizeof(adapters));
}
