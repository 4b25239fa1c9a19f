/* The command line's values, and their journey to a program through the environment. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "config/device_spec.h"
#include "support/cmocka_all.h"
#include "support/user_errors.h"
#include "text/values.h"
#include "util/bits.h"

struct refusal {
	const char *text;
	const char *advice;
};

static struct user_error user_error;
static struct run_config config;

static int forget_config(void **state)
{
	(void)state;
	memset(&config, 0, sizeof(config));
	return 0;
}

static int add_device(const char *spec)
{
	return device_spec_add(&config, word_from(spec), &in6addr_loopback, &user_error);
}

static const char *value_of(const struct nic_config *device, const char *key)
{
	const struct nic_model *model = device->model;
	int index = word_choose(word_from(key), NAMES_IN(model->keys, model->key_count), "key",
				&user_error);

	assert_true(index >= 0);
	if (device->key_values[index] == NIC_KEY_UNSET)
		return "unset";
	return model->keys[index].choices[device->key_values[index]];
}

static void numbers_are_decimal_or_hexadecimal(void **state)
{
	static const struct {
		const char *text;
		uint64_t value;
	} good[] = {
		{ "0", 0 }, { "010", 10 }, { "0xfF", 255 }, { "18446744073709551615", UINT64_MAX }
	};
	static const char *const bad[] = { "",   "-1",  "+1", " 1",
					   "1 ", "1e3", "0x", "18446744073709551616" };
	uint64_t value;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_number(word_from(good[i].text), "n", &value, &user_error),
				 0);
		assert_int_equal(value, good[i].value);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_refuses_input(parse_number(word_from(bad[i]), "n", &value, &user_error),
				     &user_error, "not a whole number");
}

static void hosts_are_single_addresses(void **state)
{
	static const char *const good[] = { "127.0.0.2", "::1", "fd00::2" };
	static const struct refusal bad[] = {
		{ "localhost", "not an IPv4 or IPv6" },
		{ "127.0.0.256", "not an IPv4 or IPv6" },
		{ "127.1", "not an IPv4 or IPv6" },
		{ "127.0.0.1/8", "not an IPv4 or IPv6" },
		{ "0.0.0.0", "wildcard" },
		{ "::", "wildcard" },
		{ "255.255.255.255", "broadcast" },
		{ "224.0.0.1", "multicast" },
		{ "ff02::1", "multicast" },
	};
	char text[VALUE_TEXT_SIZE];
	struct in6_addr host;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(good); i++) {
		assert_int_equal(parse_host(word_from(good[i]), "addr", &host, &user_error), 0);
		assert_string_equal(format_host(&host, text), good[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_refuses_input(parse_host(word_from(bad[i].text), "addr", &host, &user_error),
				     &user_error, bad[i].advice);
}

static void devices_are_numbered_and_keep_their_own_keys(void **state)
{
	char host[VALUE_TEXT_SIZE];

	(void)state;
	assert_int_equal(add_device("efa,profile=v2,rdma_read=off,addr=127.0.0.9"), 0);
	assert_int_equal(add_device("efa"), 0);
	assert_string_equal(config.devices[0].name, "efa_0");
	assert_string_equal(value_of(&config.devices[0], "profile"), "v2");
	assert_string_equal(value_of(&config.devices[0], "rdma_read"), "off");
	assert_string_equal(format_host(&config.devices[0].host, host), "127.0.0.9");
	assert_string_equal(config.devices[1].name, "efa_1");
	assert_string_equal(value_of(&config.devices[1], "profile"), "unset");
	assert_string_equal(format_host(&config.devices[1].host, host), "::1");
}

static void a_bad_device_comes_with_advice_and_is_not_added(void **state)
{
	static const struct refusal bad[] = {
		{ "EFA", "did you mean 'efa'?" },
		{ "efa,porfile=v1", "did you mean 'profile'?" },
		{ "efa,profile=v9", "'v9'; the valid ones are: v1, v2, v3, v4" },
		{ "efa,profile", "profile=v1|v2|v3|v4" },
		{ "efa,addr", "not an IPv4 or IPv6" },
		{ "efa,", "unknown efa key ''" },
	};

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_refuses_input(add_device(bad[i].text), &user_error, bad[i].advice);
	assert_int_equal(config.device_count, 0);
	while (config.device_count < RUN_DEVICE_LIMIT)
		assert_int_equal(add_device("efa"), 0);
	assert_refuses_input(add_device("efa"), &user_error, "too many devices");
}

static void a_long_mistake_leaves_room_for_the_valid_names(void **state)
{
	char spec[4000] = "";

	(void)state;
	memset(spec, 'x', sizeof(spec) - 1);
	assert_refuses_input(add_device(spec), &user_error, "the valid ones are: roce, efa");
}

static char *encode_example(void)
{
	config.fabric = (struct fabric_config){ .directory = "/a b/+%2f='\"$\n\xc3\xa9",
						.run_name = "run-1" };
	config.fabric.seed = UINT64_MAX;
	assert_int_equal(add_device("efa,wide_wqe=off"), 0);
	assert_int_equal(add_device("efa,addr=127.0.0.2,profile=v4"), 0);
	return run_config_encode(&config);
}

static void a_run_reaches_its_programs_unchanged(void **state)
{
	static struct run_config copy;
	char *text = encode_example();

	(void)state;
	assert_null(strpbrk(text, " '\"$\n"));
	assert_int_equal(run_config_decode(text, &copy, &user_error), 0);
	assert_string_equal(copy.fabric.directory, config.fabric.directory);
	assert_string_equal(copy.fabric.run_name, "run-1");
	assert_true(IN6_ARE_ADDR_EQUAL(&copy.devices[1].host, &config.devices[1].host));
	assert_int_equal(copy.fabric.seed, UINT64_MAX);
	assert_int_equal(copy.device_count, 2);
	for (unsigned i = 0; i < 2; i++) {
		assert_ptr_equal(copy.devices[i].fabric, &copy.fabric);
		assert_memory_equal(copy.devices[i].key_values, config.devices[i].key_values,
				    sizeof(copy.devices[i].key_values));
	}
	free(text);
}

static void a_truncated_run_is_refused_or_still_whole(void **state)
{
	char *text = encode_example();

	(void)state;
	for (size_t length = strlen(text); length--;) {
		char *cut = strndup(text, length); /* of its own, so that ASan sees an overrun */
		int err = run_config_decode(cut, &config, &user_error);

		assert_true(err == -EINVAL || (err == 0 && config.device_count > 0));
		free(cut);
	}
	free(text);
	assert_refuses_input(
		run_config_decode("name=a+fabric=here+device=efa", &config, &user_error),
		&user_error, "absolute");
	assert_refuses_input(
		run_config_decode("name=a+fabric=/%00+device=efa", &config, &user_error),
		&user_error, "malformed");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_decimal_or_hexadecimal),
		cmocka_unit_test(hosts_are_single_addresses),
		cmocka_unit_test_setup(devices_are_numbered_and_keep_their_own_keys, forget_config),
		cmocka_unit_test_setup(a_bad_device_comes_with_advice_and_is_not_added,
				       forget_config),
		cmocka_unit_test_setup(a_long_mistake_leaves_room_for_the_valid_names,
				       forget_config),
		cmocka_unit_test_setup(a_run_reaches_its_programs_unchanged, forget_config),
		cmocka_unit_test_setup(a_truncated_run_is_refused_or_still_whole, forget_config),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
