#include "text/values.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "util/bits.h"
#include "util/clock.h"

enum {
	/* Probabilities are whole numbers of billionths. */
	PERCENT = 10000000,
	CERTAINTY = 100 * PERCENT,
	DURATION_MAX_S = 3600,
	HOST_DIGIT_LIMIT = 6,
};

static const struct {
	const char *name;
	uint64_t ns;
} time_units[] = { { "ns", 1 }, { "us", NS_PER_US }, { "ms", NS_PER_MS }, { "s", NS_PER_S } };

/* Gives an empty string, which no parser accepts, for a word that is too long. */
static void copy_word(struct word word, char text[VALUE_TEXT_SIZE])
{
	int length = word.length < VALUE_TEXT_SIZE ? word.length : 0;

	memcpy(text, word.start, length);
	text[length] = '\0';
}

int parse_number(struct word text, const char *what, uint64_t *value, struct user_error *user_error)
{
	char digits[VALUE_TEXT_SIZE];
	char *end;

	copy_word(text, digits);
	errno = 0;
	*value = strtoull(digits, &end, strncasecmp(digits, "0x", 2) == 0 ? 16 : 10);
	if (!isdigit((unsigned char)digits[0]) || *end || errno)
		return refuse_input(user_error,
				    "%s '%.*s' is not a whole number from 0 to %" PRIu64, what,
				    WORD_ARGS(text), UINT64_MAX);
	return 0;
}

/* Takes digits, with at most one point among them, from the start of `rest`. */
static struct word take_decimal(struct word *rest)
{
	struct word number = { rest->start, 0 };
	bool has_point = false;

	for (; number.length < rest->length; number.length++) {
		char next = rest->start[number.length];

		if (next == '.' && !has_point)
			has_point = true;
		else if (!isdigit((unsigned char)next))
			break;
	}
	if (word_is(number, "."))
		number.length = 0;
	*rest = word_trim(
		(struct word){ rest->start + number.length, rest->length - number.length });
	return number;
}

/*
 * Multiplies `number` by `unit`, a power of ten. False if the result is fractional or over `limit`.
 */
static bool scale_decimal(struct word number, uint64_t unit, uint64_t limit, uint64_t *value)
{
	struct word whole = word_take(&number, '.');

	*value = 0;
	for (int i = 0; i < whole.length && *value <= limit; i++)
		*value = *value * 10 + (whole.start[i] - '0') * unit;
	for (int i = 0; i < number.length; i++) {
		unit /= 10;
		if (!unit && number.start[i] != '0')
			return false;
		*value += (number.start[i] - '0') * unit;
	}
	return *value <= limit;
}

/* Tools disagree on whether a bare 0.1 is 0.1% or 10%, so the message offers both. */
static int refuse_bare_share(struct word number, const char *what, uint64_t billionths,
			     struct user_error *user_error)
{
	refuse_input(user_error, "%s '%.*s' needs a percent sign (did you mean ", what,
		     WORD_ARGS(number));
	if (billionths < PERCENT)
		user_error_append(user_error, "'%g%%', which is that fraction, or ",
				  (double)billionths * 100 / PERCENT);
	user_error_append(user_error, "'%.*s%%'?)", WORD_ARGS(number));
	return -EINVAL;
}

int parse_percentage(struct word text, const char *what, double *probability,
		     struct user_error *user_error)
{
	struct word unit = text;
	struct word number = take_decimal(&unit);
	uint64_t billionths;

	if (!number.length || (unit.length && !word_is(unit, "%")))
		return refuse_input(user_error,
				    "%s '%.*s' is not a percentage, such as 1%% or 0.5%%", what,
				    WORD_ARGS(text));
	if (!scale_decimal(number, PERCENT, CERTAINTY, &billionths))
		return refuse_input(
			user_error,
			"%s '%.*s' is out of range: give 0%% to 100%%, with at most 7 decimals",
			what, WORD_ARGS(text));
	if (!unit.length && billionths)
		return refuse_bare_share(number, what, billionths, user_error);
	*probability = (double)billionths / CERTAINTY;
	return 0;
}

int parse_duration(struct word text, const char *what, uint64_t *ns, struct user_error *user_error)
{
	struct word unit = text;
	struct word number = take_decimal(&unit);
	int row = 0;

	if (!number.length)
		return refuse_input(user_error, "%s '%.*s' is not a time, such as 50us or 1.5ms",
				    what, WORD_ARGS(text));
	if (unit.length)
		row = word_choose(unit, NAMES_IN(time_units, ARRAY_SIZE(time_units)),
				  "unit of time", user_error);
	else if (!word_is(number, "0"))
		return refuse_input(user_error,
				    "%s '%.*s' needs a unit, with no space before it: ns, us, ms "
				    "or s, as in '%.*sms'",
				    what, WORD_ARGS(text), WORD_ARGS(text));
	if (row < 0) {
		user_error_append(user_error, " (in %s '%.*s')", what, WORD_ARGS(text));
		return row;
	}
	if (!scale_decimal(number, time_units[row].ns, DURATION_MAX_S * NS_PER_S, ns))
		return refuse_input(user_error,
				    "%s '%.*s' is out of range: give 0 to %ds, in whole ns", what,
				    WORD_ARGS(text), DURATION_MAX_S);
	return 0;
}

int parse_size(struct word text, const char *what, uint64_t *bytes, struct user_error *user_error)
{
	static const char *const units[] = { "", "K", "M", "G", NULL };
	struct word unit = text;
	struct word number = take_decimal(&unit);
	int power = word_choose_in_any_case(unit, NAMES_OF(units), "unit", user_error);

	if (power < 0 || parse_number(number, what, bytes, user_error) ||
	    __builtin_mul_overflow(*bytes, UINT64_C(1) << (10 * power), bytes))
		return refuse_input(user_error,
				    "%s '%.*s' is not a size, such as 4096, 64K, 8M or 1G", what,
				    WORD_ARGS(text));
	return 0;
}

bool host_is_unicast(const struct in6_addr *host)
{
	in_addr_t ipv4 = ntohl(host->s6_addr32[3]);

	if (IN6_IS_ADDR_V4MAPPED(host))
		return ipv4 != INADDR_ANY && ipv4 != INADDR_BROADCAST && !IN_MULTICAST(ipv4);
	return !IN6_IS_ADDR_UNSPECIFIED(host) && !IN6_IS_ADDR_MULTICAST(host);
}

int parse_host(struct word text, const char *what, struct in6_addr *host,
	       struct user_error *user_error)
{
	char address[VALUE_TEXT_SIZE];

	copy_word(text, address);
	*host = (struct in6_addr){ .s6_addr = { [10] = 0xff, [11] = 0xff } };
	if (inet_pton(AF_INET, address, &host->s6_addr[IPV4_MAPPED_OFFSET]) != 1 &&
	    inet_pton(AF_INET6, address, host) != 1)
		return refuse_input(
			user_error,
			"%s '%.*s' is not an IPv4 or IPv6 address, such as 127.0.0.2 or fd00::2",
			what, WORD_ARGS(text));
	if (!host_is_unicast(host))
		return refuse_input(
			user_error,
			"%s '%s' is a wildcard, broadcast or multicast address; give one "
			"host's, such as 127.0.0.2",
			what, address);
	return 0;
}

int host_number(struct word name)
{
	struct word digits = word_without_prefix(name, HOST_PREFIX);
	int number = 0;

	if (digits.length == name.length || !digits.length || digits.length > HOST_DIGIT_LIMIT ||
	    (digits.start[0] == '0' && digits.length > 1))
		return -1;
	for (int i = 0; i < digits.length; i++) {
		if (!isdigit((unsigned char)digits.start[i]))
			return -1;
		number = 10 * number + digits.start[i] - '0';
	}
	return number;
}

int parse_named_host(struct word text, const char *what, struct named_host *host,
		     struct user_error *user_error)
{
	*host = (struct named_host){ .number = host_number(text) };
	if (host->number >= 0 || !parse_host(text, what, &host->address, user_error))
		return 0;
	user_error_append(user_error,
			  "; under --hosts, a name such as " HOST_PREFIX "1 will do too");
	return -EINVAL;
}

const char *format_host(const struct in6_addr *host, char text[VALUE_TEXT_SIZE])
{
	if (IN6_IS_ADDR_V4MAPPED(host))
		return inet_ntop(AF_INET, &host->s6_addr[IPV4_MAPPED_OFFSET], text,
				 VALUE_TEXT_SIZE);
	return inet_ntop(AF_INET6, host, text, VALUE_TEXT_SIZE);
}
