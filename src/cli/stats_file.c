#include "cli/stats_file.h"
#include "config/hosts.h"

#include <errno.h>
#include <jansson.h>
#include <unistd.h>

json_t *stats_name_counters(const struct nic_model *model, const struct counters *counters)
{
	json_t *named = json_object();

	for (size_t i = 0; i < model->counter_count; i++)
		if (model->counters[i].name &&
		    json_object_set_new(
			    named, model->counters[i].name,
			    json_integer(
				    (json_int_t)counters->value[nic_counter_index(model, i)]))) {
			json_decref(named);
			return NULL;
		}
	return named;
}

static int append_device(json_t *devices, const struct nic_config *device)
{
	struct nic_identity identity = { 0 };
	char address[VALUE_TEXT_SIZE];
	char host[VALUE_TEXT_SIZE];
	struct counters totals;
	json_t *entry;
	int err;

	device->model->identify(device, &identity);
	err = counters_sum_run(device->fabric, &identity.address, &totals);
	if (err)
		return err;
	entry = json_pack("{ss ss ss so}", "name", device->name, "host",
			  hosts_describe(device, host), "address",
			  format_host(&device->host, address), "counters",
			  stats_name_counters(device->model, &totals));
	return json_array_append_new(devices, entry) ? -ENOMEM : 0;
}

int stats_file_write(int fd, const struct run_config *config)
{
	json_t *devices = json_array();
	json_t *document = json_pack("{so}", "devices", devices);
	int err = document ? 0 : -ENOMEM;

	for (unsigned i = 0; !err && i < hosts_adapter_count(config); i++) {
		const struct nic_config device = hosts_adapter(config, i);

		err = append_device(devices, &device);
	}
	if (!err && (json_dumpfd(document, fd, JSON_INDENT(2)) || write(fd, "\n", 1) != 1))
		err = -errno;
	json_decref(document);
	return err;
}
