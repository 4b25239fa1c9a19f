#include "kernel/adapter.h"

#include <errno.h>
#include <string.h>

#include "check/check.h"
#include "config/run_config.h"
#include "engine/shards.h"
#include "kernel/faults/injector.h"
#include "kernel/hangs/watchdog.h"
#include "kernel/ucma/dispatch.h"
#include "link/udp/port.h"
#include "rundir/state.h"
#include "util/abandon.h"
#include "util/bits.h"
#include "util/entropy.h"
#include "util/log.h"
#include "util/private_fd.h"

struct adapter {
	struct nic *nic;
	unsigned users;
	bool is_started;           /* false after a fork, until the child needs it */
	struct counters *counters; /* reused on reopening, since each new set creates a file */
	uint64_t counters_id;
	struct sampler sampler;
};

static struct adapter adapters[RUN_DEVICE_LIMIT];

static int report_failure(const struct nic_config *config, int err)
{
	if (err != -EFBIG)
		log_warn("cannot open %s on the fabric '%s': %s%s", config->name,
			 config->fabric->directory, strerror(-err), log_advice(-err));
	return err;
}

int adapter_start(struct nic *nic)
{
	const struct nic_config *config = nic->config;
	struct adapter *adapter = &adapters[config->position];
	struct nic_identity identity;

	if (adapter->is_started)
		return 0;
	config->model->identify(config, &identity);
	if (!adapter->counters) {
		int err;

		adapter->counters_id = entropy_draw();
		err = counters_attach(config->fabric, &identity.address, adapter->counters_id,
				      &adapter->counters);
		if (err)
			return report_failure(config, err);
	}
	nic->counters = adapter->counters;
	if (config->fabric->link == FABRIC_LINK_UDP && config->model->network)
		nic->spare_udp_socket = udp_port_prepare(&config->host);
	sampler_open(&adapter->sampler, config, &identity.address, adapter->counters_id);
	if (config->model->driver->ib_port)
		config->model->driver->ib_port(nic)->find_manager = cm_dispatch;
	injector_start(config);
	nic->faults = injector_faults(config);
	adapter->is_started = true;
	if (check_is_on)
		engine_forbid_shards();
	watchdog_hold();
	return 0;
}

static int open_device(const struct nic_config *config, struct nic **nic)
{
	struct nic_identity identity;
	struct numbering *numbering;
	int err;

	if (!config->model->driver)
		return -EOPNOTSUPP;
	config->model->identify(config, &identity);
	err = numbering_attach(config->fabric, &identity.address, &numbering);
	if (err)
		return err;
	err = config->model->driver->open(config, nic);
	if (err) {
		numbering_detach(numbering);
		return err;
	}
	**nic = (struct nic){ .config = config,
			      .numbering = numbering,
			      .usage = { .fabric = config->fabric, .adapter = identity.address },
			      .spare_udp_socket = -1 };
	return 0;
}

static int open_adapter(struct adapter *adapter, const struct nic_config *config)
{
	struct user_error user_error;
	int err = state_hold(config->fabric, &user_error);

	if (err) {
		log_warn("cannot open %s: %s", config->name, user_error.text);
		return err;
	}
	err = open_device(config, &adapter->nic);
	if (!err)
		return 0;
	state_release(config->fabric);
	return report_failure(config, err);
}

int adapter_hold(const struct nic_config *config, struct nic **nic)
{
	struct adapter *adapter = &adapters[config->position];
	int err = adapter->users ? 0 : open_adapter(adapter, config);

	if (err)
		return err;
	adapter->users++;
	err = adapter_start(adapter->nic);
	if (err)
		adapter_drop(adapter->nic);
	else
		*nic = adapter->nic;
	return err;
}

void adapter_drop(struct nic *nic)
{
	const struct nic_config *config = nic->config;
	struct adapter *adapter = &adapters[config->position];
	struct numbering *numbering = nic->numbering;

	if (--adapter->users)
		return;
	if (adapter->is_started) {
		watchdog_release();
		sampler_close(&adapter->sampler);
	}
	adapter->is_started = false;
	private_fd_close(nic->spare_udp_socket);
	usage_detach(&nic->usage);
	config->model->driver->close(nic);
	numbering_detach(numbering);
	injector_stop(config);
	state_release(config->fabric);
}

struct nic *adapter_if_started(const struct nic_config *config)
{
	return adapters[config->position].is_started ? adapters[config->position].nic : NULL;
}

struct sampler *adapter_sampler(const struct nic *nic)
{
	return &adapters[nic->config->position].sampler;
}

void adapter_leave_to_parent(const struct nic *nic)
{
	if (--adapters[nic->config->position].users == 0)
		state_release(nic->config->fabric);
}

void adapters_reset_in_child(void)
{
	abandon(adapters, sizeof(adapters));
	for (struct adapter *adapter = adapters; adapter < adapters + ARRAY_SIZE(adapters);
	     adapter++) {
		struct nic *nic = adapter->nic;

		if (adapter->is_started) {
			process_stats_abandon(&adapter->sampler.process_stats);
			private_fd_close(nic->spare_udp_socket);
			nic->spare_udp_socket = -1;
		}
		if (adapter->users) {
			usage_inherit(&nic->usage);
			nic->config->model->driver->forget_qps(nic);
		}
		*adapter = (struct adapter){ .nic = nic, .users = adapter->users };
	}
	watchdog_reset_in_child();
	injectors_forget_all();
}
