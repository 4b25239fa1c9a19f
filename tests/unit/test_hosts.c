/* The names and addresses of a run's --hosts. */
#include <stdlib.h>

#include "config/device_spec.h"
#include "config/hosts.h"
#include "support/suite.h"
#include "support/user_errors.h"

static struct run_config run;
static struct user_error user_error;

static int make_three_hosts(NO_STATE)
{
	memset(&run, 0, sizeof(run));
	run.fabric.host_count = 3;
	return device_spec_add(&run, word_from("roce,addr=127.2.0.5"), &in6addr_any, &user_error) ||
	       device_spec_add(&run, word_from("efa,addr=127.3.0.1"), &in6addr_any, &user_error);
}

static const char *text_of(const struct in6_addr *address)
{
	static char text[VALUE_TEXT_SIZE];

	return format_host(address, text);
}

static int find(const char *text)
{
	struct in6_addr address;

	assert_int_equal(parse_host(word_from(text), "address", &address, &user_error), 0);
	return hosts_find(&run, &address);
}

static int resolve(unsigned device, const char *text, struct in6_addr *address)
{
	struct named_host host;

	assert_int_equal(parse_named_host(word_from(text), "host", &host, &user_error), 0);
	return hosts_resolve(&run.devices[device], &host, address, &user_error);
}

static void only_the_prefix_and_a_plain_number_make_a_name(NO_STATE)
{
	static const char *const others[] = { "",
					      "host",
					      "host01",
					      "host-1",
					      "host1x",
					      "node1",
					      "host1.example.org",
					      "host4294967297" };

	assert_int_equal(host_number(word_from("host0")), 0);
	assert_int_equal(host_number(word_from("HOST253")), 253);
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		assert_int_equal(host_number(word_from(others[i])), -1);
}

static void any_adapters_address_finds_its_host_from_every_host(NO_STATE)
{
	for (unsigned number = 0; number < run.fabric.host_count; number++) {
		hosts_move_to(&run, number);
		assert_int_equal(find("127.2.0.5"), 0);
		assert_int_equal(find("127.3.0.3"), 2);
		assert_int_equal(find("127.2.0.4"), -1);
		assert_int_equal(find("127.2.0.8"), -1);
		assert_int_equal(find("fd00::7f02:5"), -1);
	}
}

static void a_name_gives_the_address_of_the_like_adapter(NO_STATE)
{
	struct in6_addr address;

	hosts_move_to(&run, 2);
	assert_int_equal(resolve(0, "host1", &address), 0);
	assert_string_equal(text_of(&address), "127.2.0.6");
	assert_int_equal(resolve(1, "host1", &address), 0);
	assert_string_equal(text_of(&address), "127.3.0.2");
	assert_int_equal(resolve(1, "10.0.0.1", &address), 0);
	assert_string_equal(text_of(&address), "10.0.0.1");
	assert_refuses_input(resolve(0, "host3", &address), &user_error, "host0 to host2");
}

static void the_last_variable_of_an_unbroken_series_names_the_host(NO_STATE)
{
	setenv("VERBSIM_ON_1", "host2", 1);
	setenv("VERBSIM_ON_2", "host1", 1);
	setenv("VERBSIM_ON_4", "host2", 1);
	hosts_follow_environment(&run);
	assert_int_equal(hosts_own_number(&run), 1);
	assert_string_equal(text_of(&run.devices[1].host), "127.3.0.2");
}

#define HOSTS_TEST(function) cmocka_unit_test_setup(function, make_three_hosts)

int main(void)
{
	const struct CMUnitTest tests[] = {
		HOSTS_TEST(only_the_prefix_and_a_plain_number_make_a_name),
		HOSTS_TEST(any_adapters_address_finds_its_host_from_every_host),
		HOSTS_TEST(a_name_gives_the_address_of_the_like_adapter),
		HOSTS_TEST(the_last_variable_of_an_unbroken_series_names_the_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
