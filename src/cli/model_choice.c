#include "cli/model_choice.h"

#include "cli/commands.h"
#include "config/device_spec.h"

int for_chosen_models(char *const *arguments, const char *help,
		      int (*action)(const struct nic_model *model))
{
	static const char *const options[] = { "--help", NULL };
	const struct nic_model *model;
	struct user_error user_error;
	int status = 0;

	for (char *const *next = arguments; *next; next++) {
		if (asks_for_help(*next)) {
			fputs(help, stdout);
			return 0;
		}
		if (**next == '-' &&
		    word_choose(word_from(*next), NAMES_OF(options), "option", &user_error))
			return fail_with(&user_error);
	}
	if (!arguments[0]) {
		for (size_t i = 0; !status && nic_models[i]; i++) {
			fputs(i ? "\n" : "", stdout);
			status = action(nic_models[i]);
		}
		return status;
	}
	if (arguments[1]) {
		log_warn("unexpected argument '%s'; name one model, or none for all", arguments[1]);
		return EXIT_OWN_FAILURE;
	}
	model = device_spec_model(word_from(arguments[0]), &user_error);
	return model ? action(model) : fail_with(&user_error);
}
