#include "fuzz/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "fuzz/input.h"
#include "support/suite.h"

enum {
	LONG_TEXT = 2 * PATH_MAX,
	TYPED_LIMIT = 48,
};

char *fuzz_text(const char *format, ...)
{
	static char text[LONG_TEXT];
	va_list arguments;
	size_t length;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	length = strlen(text);
	switch (length ? fuzz_below(48) : 0) {
	case 1:
	case 2:
		fuzz_damage((uint8_t *)text, length);
		break;
	case 3:
		fuzz_rewrite(text, MIN_OF(length, TYPED_LIMIT));
		break;
	case 4:
		text[fuzz_below(length)] = '\0';
		break;
	case 5:
		for (size_t end = fuzz_below(LONG_TEXT); length < end; length++)
			text[length] = text[length - 1];
		text[length] = '\0';
		break;
	default:
		break;
	}
	length = strlen(text);
	return memcpy(suite_alloc(length + 1), text, length);
}

char *fuzz_host(void)
{
	static const char *const hosts[] = {
		"127.0.0.2", "127.0.0.3", "127.0.64.2",      "10.0.64.0", "fd00::2",
		"::1",       "fe80::1",   "::ffff:10.0.0.1", "0.0.0.0",   "ff02::1",
	};

	return fuzz_text("%s", FUZZ_PICK(hosts));
}

char *fuzz_number(void)
{
	static const char *const numbers[] = {
		"1",
		"3",
		"0",
		"100",
		"0.5",
		".25",
		"3600",
		"0x80",
		"16384",
		"4294967296",
		"18446744073709551615",
		"18446744073709551616",
		"0.0000000001",
		"-1",
	};

	return fuzz_text("%s", FUZZ_PICK(numbers));
}

static char *add_setting(const char *spec, const struct nic_model *model)
{
	size_t index = fuzz_below(model->key_count + 1);
	const struct nic_key *key;
	unsigned choices = 0;

	if (fuzz_one_in(4))
		return fuzz_text("%s,%s=%s", spec,
				 nic_resource_names[fuzz_below(NIC_RESOURCE_COUNT)].key,
				 fuzz_number());
	if (index == model->key_count)
		return fuzz_text("%s,addr=%s", spec, fuzz_host());
	key = &model->keys[index];
	while (key->choices && key->choices[choices])
		choices++;
	return fuzz_text("%s,%s=%s", spec, key->name,
			 choices ? key->choices[fuzz_below(choices)] : fuzz_number());
}

char *fuzz_device_spec(void)
{
	const struct nic_model *model;
	unsigned count = 1;
	char *spec;

	while (nic_models[count])
		count++;
	model = nic_models[fuzz_below(count)];
	spec = fuzz_text("%s", model->name);
	while (fuzz_one_in(2))
		spec = add_setting(spec, model);
	return spec;
}

/* In a term, # stands for a number and @ for a host. */
static char *fill_in(const char *term)
{
	int before = (int)strcspn(term, "#@");

	if (!term[before])
		return fuzz_text("%s", term);
	return fuzz_text("%.*s%s%s", before, term,
			 term[before] == '#' ? fuzz_number() : fuzz_host(), term + before + 1);
}

char *fuzz_fault_spec(void)
{
	static const char *const faults[] = {
		"loss=#%",        "dup=#%",       "reorder=#%",
		"corrupt=#",      "delay=#us",    "delay=#",
		"late_ack=#us",   "skew=#us",     "late_read=#us",
		"late_arm=#us",   "slow=#ns",     "drop=ACK",
		"drop=any",       "drop=#%",      "fail=ibv_reg_mr",
		"fail=post_send", "fail=poll_cq", "status=IBV_WC_REM_ACCESS_ERR",
		"memlock=#",      "memlock=#G",   "max_qp=#",
		"port=down",      "port=up",      "partition=@",
		"add_addr=@",     "del_addr=@",   "fatal",
		"clear",
	};
	static const char *const modifiers[] = {
		"device=efa_0", "device=mana", "peer=@",   "opcode=ack",  "nth=#",   "count=#",
		"count=all",    "errno=eio",   "after=#s", "after=#pkts", "for=#ms", "for=#ns",
		"host=@",       "qp=#",        "qp=srd",   "recoverable",
	};
	char *spec = fill_in(FUZZ_PICK(faults));

	while (fuzz_one_in(2))
		spec = fuzz_text(
			"%s,%s", spec,
			fill_in(fuzz_one_in(4) ? FUZZ_PICK(faults) : FUZZ_PICK(modifiers)));
	return spec;
}

void assert_refuses_input(int err, const struct user_error *user_error)
{
	assert_int_equal(err, -EINVAL);
	assert_in_range(strnlen(user_error->text, sizeof(user_error->text)), 1,
			sizeof(user_error->text) - 1);
}

static char *encode(const struct run_config *run)
{
	char *text = run_config_encode(run);

	suite_defer(free, text);
	return text;
}

void assert_run_survives_encoding(const struct run_config *run)
{
	static struct run_config decoded;
	struct user_error user_error;
	const char *text = encode(run);

	if (run_config_decode(text, &decoded, &user_error))
		fail_msg("'%s' does not read back: %s", text, user_error.text);
	assert_string_equal(encode(&decoded), text);
	assert_string_equal(decoded.fabric.directory, run->fabric.directory);
	for (unsigned i = 0; i < run->device_count; i++) {
		struct nic_fact facts[NIC_FACT_LIMIT];
		struct nic_identity identity;

		assert_memory_equal(decoded.devices[i].key_values, run->devices[i].key_values,
				    sizeof(run->devices[i].key_values));
		decoded.devices[i].model->identify(&decoded.devices[i], &identity);
		decoded.devices[i].model->describe(&decoded.devices[i], facts);
	}
}
