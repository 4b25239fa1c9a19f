/* `verbsim devices`: each model's keys, and what its profiles can do. */
#include <inttypes.h>
#include <stdio.h>

#include "cli/commands.h"
#include "cli/launchers.h"
#include "cli/model_choice.h"
#include "util/bits.h"

enum {
	COLUMN_LIMIT = 16,
	KEY_WIDTH = 24,
	GAP = 2,
};

struct column {
	const char *title;
	struct nic_fact facts[NIC_FACT_LIMIT];
	char texts[NIC_FACT_LIMIT][sizeof("4294967295")];
	size_t fact_count;
	int width;
};

static void print_keys(const struct nic_model *model)
{
	for (size_t i = 0; i < model->key_count; i++) {
		const struct nic_key *key = &model->keys[i];
		int width = printf("  %s%s", key->name, key->choices ? "" : "=N");

		for (size_t j = 0; key->choices && key->choices[j]; j++)
			width += printf("%c%s", j ? '|' : '=', key->choices[j]);
		printf("%*s%s\n", MAX_OF(KEY_WIDTH - width, GAP), "", key->help);
	}
	printf("%-*s%s\n", KEY_WIDTH, "  addr=IP", "this adapter's host, in place of --addr");
	for (size_t i = 0; i < NIC_RESOURCE_COUNT; i++) {
		int width = model->limits[i] ? printf("  %s=N", nic_resource_names[i].key) : 0;

		if (width)
			printf("%*smore than %" PRIu64 " %s on a host\n",
			       MAX_OF(KEY_WIDTH - width, GAP), "", model->limits[i],
			       nic_resource_names[i].plural);
	}
}

/* The model with `key` set to `value`, or with its defaults for NIC_KEY_UNSET. */
static void fill_column(struct column *column, const struct nic_model *model, size_t key, int value)
{
	static const struct fabric_config no_fabric;
	struct nic_config config = { .model = model, .fabric = &no_fabric };

	for (size_t i = 0; i < NIC_KEY_LIMIT; i++)
		config.key_values[i] = i == key ? value : NIC_KEY_UNSET;
	column->title = value == NIC_KEY_UNSET ? "default" : model->keys[key].choices[value];
	column->fact_count = model->describe(&config, column->facts);
	column->width = (int)strlen(column->title);
	for (size_t i = 0; i < column->fact_count; i++) {
		const struct nic_fact *fact = &column->facts[i];
		char *text = column->texts[i];

		if (fact->form == NIC_FACT_YES_NO)
			snprintf(text, sizeof(column->texts[i]), "%s", fact->value ? "yes" : "no");
		else
			snprintf(text, sizeof(column->texts[i]),
				 fact->form == NIC_FACT_HEX ? "%#x" : "%u", fact->value);
		column->width = MAX_OF(column->width, (int)strlen(text));
	}
}

static void print_table(const struct column *columns, size_t count)
{
	int name_width = KEY_WIDTH - 2 * GAP;

	for (size_t row = 0; row < columns[0].fact_count; row++)
		name_width = MAX_OF(name_width, (int)strlen(columns[0].facts[row].name));
	printf("  %-*s", name_width, count > 1 ? "profile" : "");
	for (size_t i = 0; i < count; i++)
		printf("%*s", columns[i].width + GAP, columns[i].title);
	putchar('\n');
	for (size_t row = 0; row < columns[0].fact_count; row++) {
		printf("  %-*s", name_width, columns[0].facts[row].name);
		for (size_t i = 0; i < count; i++)
			printf("%*s", columns[i].width + GAP, columns[i].texts[row]);
		putchar('\n');
	}
}

static bool has_printed;

static int print_model(const struct nic_model *model)
{
	struct column columns[COLUMN_LIMIT];
	size_t count = 0;

	printf("%s: %s\n\n", model->name, model->summary);
	print_keys(model);
	putchar('\n');
	fill_column(&columns[count++], model, 0, NIC_KEY_UNSET);
	for (size_t key = 0; key < model->key_count; key++) {
		if (strcmp(model->keys[key].name, "profile") != 0)
			continue;
		for (int value = 0; model->keys[key].choices[value] && count < COLUMN_LIMIT;
		     value++)
			fill_column(&columns[count++], model, key, value);
	}
	print_table(columns, count);
	launchers_print_settings(model);
	has_printed = true;
	return 0;
}

int command_devices(char *const *arguments)
{
	int status = for_chosen_models(
		arguments,
		"Usage: verbsim devices [MODEL]\n"
		"\n"
		"Lists the models for `verbsim run --device MODEL[,KEY=VALUE...]`: their keys,\n"
		"and the capabilities and limits of each profile.\n",
		print_model);

	if (has_printed) {
		putchar('\n');
		launchers_print_settings(NULL);
	}
	return status;
}
