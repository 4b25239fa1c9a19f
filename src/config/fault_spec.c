#include "config/fault_spec.h"

#include "config/values.h"
#include "util/bits.h"

enum fault_unit {
	FAULT_PROBABILITY, /* a double */
	FAULT_DURATION,    /* a uint64_t of nanoseconds */
};

#define FIELD(member) offsetof(struct fault_config, member)

static const struct fault_kind {
	const char *name;
	enum fault_unit unit;
	size_t offset;
	const char *example;
	const char *help;
} kinds[] = {
	{ "loss", FAULT_PROBABILITY, FIELD(loss), "1%", "drop this share of the packets" },
	{ "dup", FAULT_PROBABILITY, FIELD(dup), "1%", "send this share twice" },
	{ "reorder", FAULT_PROBABILITY, FIELD(reorder), "30%",
	  "let later ones overtake this share" },
	{ "delay", FAULT_DURATION, FIELD(delay_ns), "50us",
	  "hold each one this long (ns, us, ms, s)" },
};

static void *field_of(const struct fault_config *faults, const struct fault_kind *kind)
{
	return (char *)faults + kind->offset;
}

static int parse_fault(struct word text, struct fault_config *faults, struct complaint *complaint)
{
	int row = word_choose(word_take(&text, '='), NAMES_IN(kinds, ARRAY_SIZE(kinds)), "fault",
			      complaint);
	const struct fault_kind *kind;

	if (row < 0)
		return row;
	kind = &kinds[row];
	if (!text.length)
		return complain(complaint, "the fault '%s' needs a value, as in %s=%s", kind->name,
				kind->name, kind->example);
	if (kind->unit == FAULT_PROBABILITY)
		return parse_percentage(text, kind->name, field_of(faults, kind), complaint);
	return parse_duration(text, kind->name, field_of(faults, kind), complaint);
}

int fault_spec_parse(struct word spec, struct fault_config *faults, struct complaint *complaint)
{
	int err = 0;

	while (spec.start && !err)
		err = parse_fault(word_take(&spec, ','), faults, complaint);
	return err;
}

void fault_spec_write(const struct fault_config *faults, FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		const void *field = field_of(faults, &kinds[i]);
		char text[VALUE_TEXT_SIZE];

		if (kinds[i].unit == FAULT_PROBABILITY)
			format_percentage(*(const double *)field, text);
		else
			format_duration(*(const uint64_t *)field, text);
		fprintf(out, "%s%s=%s", i ? "," : "", kinds[i].name, text);
	}
}

void fault_spec_write_help(FILE *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		char example[VALUE_TEXT_SIZE];

		snprintf(example, sizeof(example), "%s=%s", kinds[i].name, kinds[i].example);
		fprintf(out, "  %-14s%s\n", example, kinds[i].help);
	}
}

bool fault_spec_is_random(const struct fault_config *faults)
{
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		const double *probability = field_of(faults, &kinds[i]);

		if (kinds[i].unit == FAULT_PROBABILITY && *probability > 0 && *probability < 1)
			return true;
	}
	return false;
}
