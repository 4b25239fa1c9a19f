/*
 * The static libraries of elfutils 0.192, which Debian 13 has, call these functions but were built
 * without them. They are tsearch()'s family, on a structure that starts with the tree's root. This
 * file is linked after those libraries, so with any other release nothing is taken from it.
 *
 * There is no locking: only one thread may use elfutils.
 */
#include <search.h>
#include <stddef.h>

void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, __free_fn_t free_key);
void eu_tdestroy(void **root, __free_fn_t free_key);
void *eu_tsearch(const void *key, void **root, __compar_fn_t compare);
void *eu_tfind(const void *key, void **root, __compar_fn_t compare);
void *eu_tdelete(const void *key, void **root, __compar_fn_t compare);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, __free_fn_t free_key)
{
	eu_tdestroy(root, free_key);
}

void eu_tdestroy(void **root, __free_fn_t free_key)
{
	tdestroy(*root, free_key);
	eu_search_tree_init(root);
}

void *eu_tsearch(const void *key, void **root, __compar_fn_t compare)
{
	return tsearch(key, root, compare);
}

void *eu_tfind(const void *key, void **root, __compar_fn_t compare)
{
	return tfind(key, root, compare);
}

void *eu_tdelete(const void *key, void **root, __compar_fn_t compare)
{
	return tdelete(key, root, compare);
}
