/* The table of QP kinds. */
#include "pair/qp_kind.h"

#include "pair/must.h"
#include "util/bits.h"
#include "util/user_error.h"

/* Each model's most capable kind comes first. */
static const struct qp_kind *const kinds[] = {
	&roce_rc, &roce_rc_1024, &efa_srd_wide, &efa_srd,      &efa_ud,
	&mana_rc, &mana_rc_1024, &hfi1_rc,      &hfi1_rc_1024,
};

const struct qp_kind *qp_kind_find(const char *name)
{
	struct user_error user_error;

	refuse_input(&user_error, "'%s' is neither a model nor a kind of QP; there are:", name);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (strcmp(name, kinds[i]->name) == 0 || strcmp(name, kinds[i]->model) == 0)
			return kinds[i];
		user_error_append(&user_error, " %s (%s)", kinds[i]->name, kinds[i]->model);
	}
	errx(EXIT_FAILURE, "%s", user_error.text);
}
