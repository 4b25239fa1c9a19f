#include "config/device_spec.h"

#include <errno.h>
#include <inttypes.h>

#include "text/values.h"
#include "util/bits.h"

#define LARGEST_SIZE (UINT64_C(1) << 52)

enum {
	LARGEST_COUNT = 1 << 24,
	MODEL_LIMIT = 16,
	PHRASE_SIZE = 64,
};

static const struct word_hint model_hints[] = {
	{ "rxe rxe0 rxe_0 mlx mlx4 mlx5 mlx5_0 mellanox connectx ib infiniband siw iwarp irdma "
	  "bnxt_re "
	  "soft-roce softroce rocev2",
	  "for an ordinary RDMA card, use 'roce', which is the default" },
	{ "opa omnipath omni-path psm2 opx qib cornelis intel", "for Omni-Path, use 'hfi1'" },
	{ "aws amazon srd ena", "for AWS's Elastic Fabric Adapter, use 'efa'" },
	{ "azure microsoft mana_ib", "for Microsoft Azure's adapter, use 'mana'" },
	{ 0 },
};

const struct nic_model *device_spec_model(struct word name, struct user_error *user_error)
{
	const char *names[MODEL_LIMIT + 1] = { 0 };
	int index;

	for (size_t i = 0; i < MODEL_LIMIT && nic_models[i]; i++)
		names[i] = nic_models[i]->name;
	if (word_refuse_with_hint(name, model_hints, "model", user_error))
		return NULL;
	index = word_choose(name, NAMES_OF(names), "model", user_error);
	return index < 0 ? NULL : nic_models[index];
}

/* The keys are numbered: the model's own, then addr, and then the limits that the model has. */
static int choose_key(const struct nic_model *model, struct word name,
		      struct user_error *user_error)
{
	const char *names[NIC_KEY_LIMIT + NIC_RESOURCE_COUNT + 2] = { 0 };
	size_t count = model->key_count + 1;
	char what[PHRASE_SIZE];

	for (size_t i = 0; i < model->key_count; i++)
		names[i] = model->keys[i].name;
	names[model->key_count] = "addr";
	for (size_t i = 0; i < NIC_RESOURCE_COUNT; i++)
		if (model->limits[i])
			names[count++] = nic_resource_names[i].key;
	snprintf(what, sizeof(what), "%s key", model->name);
	return word_choose(name, NAMES_OF(names), what, user_error);
}

static int choose_value(const struct nic_key *key, struct word value, struct user_error *user_error)
{
	char what[PHRASE_SIZE];

	if (!value.length) {
		refuse_input(user_error, "the key '%s' needs a value: %s=", key->name, key->name);
		for (size_t i = 0; key->choices[i]; i++)
			user_error_append(user_error, "%s%s", i ? "|" : "", key->choices[i]);
		return -EINVAL;
	}
	snprintf(what, sizeof(what), "%s value", key->name);
	return word_choose(value, NAMES_OF(key->choices), what, user_error);
}

static int parse_count(const struct nic_key *key, struct word text, int64_t *value,
		       struct user_error *user_error)
{
	uint64_t number;
	int err;

	if (!text.length)
		return refuse_input(user_error, "the key '%s' needs a value: %s=N", key->name,
				    key->name);
	err = parse_number(text, key->name, &number, user_error);
	if (err)
		return err;
	if (number < key->minimum || number > key->maximum)
		return refuse_input(user_error, "%s is %.*s, but must be from %u to %u", key->name,
				    WORD_ARGS(text), key->minimum, key->maximum);
	*value = (int64_t)number;
	return 0;
}

/* `rank` counts only the resources that the model limits. */
static int raise_limit(struct nic_config *device, size_t rank, struct word text,
		       struct user_error *user_error)
{
	const uint64_t *limits = device->model->limits;
	size_t resource = 0;
	const char *key;
	uint64_t most;
	uint64_t value;
	int err;

	while (!limits[resource] || rank--)
		resource++;
	key = nic_resource_names[resource].key;
	most = nic_resource_names[resource].is_in_bytes ? LARGEST_SIZE : LARGEST_COUNT;
	if (!text.length)
		return refuse_input(user_error, "the key '%s' needs a value: %s=N", key, key);
	err = (nic_resource_names[resource].is_in_bytes ? parse_size : parse_number)(
		text, key, &value, user_error);
	if (err)
		return err;
	if (value < limits[resource] || value > most)
		return refuse_input(user_error,
				    "%s is %.*s, but must be from %" PRIu64 " to %" PRIu64 "%s",
				    key, WORD_ARGS(text), limits[resource], most,
				    value > most ? "" : "; --fault can lower a limit");
	device->raised_limits[resource] = value;
	return 0;
}

static int parse_setting(struct nic_config *device, struct word text, struct user_error *user_error)
{
	const struct nic_model *model = device->model;
	int key = choose_key(model, word_trim(word_take(&text, '=')), user_error);
	int value;

	if (key < 0)
		return key;
	if ((size_t)key == model->key_count)
		return parse_host(text.start ? text : word_from(""), "addr", &device->host,
				  user_error);
	if ((size_t)key > model->key_count)
		return raise_limit(device, key - model->key_count - 1, text, user_error);
	if (!model->keys[key].choices)
		return parse_count(&model->keys[key], text, &device->key_values[key], user_error);
	value = choose_value(&model->keys[key], text, user_error);
	if (value < 0)
		return value;
	device->key_values[key] = value;
	return 0;
}

int device_spec_add(struct run_config *config, struct word spec, const struct in6_addr *host,
		    struct user_error *user_error)
{
	struct nic_config device = {
		.model = device_spec_model(word_trim(word_take(&spec, ',')), user_error),
		.fabric = &config->fabric,
		.position = config->device_count,
		.host = *host,
	};

	if (!device.model)
		return -EINVAL;
	if (config->device_count == RUN_DEVICE_LIMIT)
		return refuse_input(user_error, "too many devices: a run can have %d",
				    RUN_DEVICE_LIMIT);
	for (size_t i = 0; i < NIC_KEY_LIMIT; i++)
		device.key_values[i] = NIC_KEY_UNSET;
	while (spec.start) {
		int err = parse_setting(&device, word_trim(word_take(&spec, ',')), user_error);

		if (err)
			return err;
	}
	device.first_host = device.host;
	for (unsigned i = 0; i < config->device_count; i++)
		if (config->devices[i].model == device.model && device.index++ == 0)
			device.first_host = config->devices[i].host;
	snprintf(device.name, sizeof(device.name), "%s_%u", device.model->name, device.index);
	if (device.model->check && device.model->check(&device, user_error))
		return -EINVAL;
	config->devices[config->device_count++] = device;
	return 0;
}

void device_spec_write(const struct nic_config *device, FILE *out)
{
	const struct nic_model *model = device->model;
	char host[VALUE_TEXT_SIZE];

	fprintf(out, "%s,addr=%s", model->name, format_host(&device->host, host));
	for (size_t i = 0; i < model->key_count; i++) {
		const struct nic_key *key = &model->keys[i];
		int64_t value = device->key_values[i];

		if (value == NIC_KEY_UNSET)
			continue;
		if (key->choices)
			fprintf(out, ",%s=%s", key->name, key->choices[value]);
		else
			fprintf(out, ",%s=%" PRId64, key->name, value);
	}
	for (size_t i = 0; i < NIC_RESOURCE_COUNT; i++)
		if (device->raised_limits[i])
			fprintf(out, ",%s=%" PRIu64, nic_resource_names[i].key,
				device->raised_limits[i]);
}
