/*
 * Calls that list a directory. In a mount parent (kernel/fs/mount_points.h), verbsim's entries are
 * listed after the real ones.
 */
#include <glob.h>
#include <string.h>

#include "preload/wrapper.h"

enum {
	LISTING_LIMIT = 64
};

/*
 * A stream that has reached the end of a mount parent's real entries, and continues in the run's
 * tree.
 */
static struct listing {
	DIR *_Atomic stream;
	const struct mount_parent *parent;
	DIR *in_tree;
} listings[LISTING_LIMIT];

static atomic_uint listing_count;

static struct listing *find_listing(const DIR *stream)
{
	for (size_t i = 0; listing_count && i < LISTING_LIMIT; i++)
		if (listings[i].stream == stream)
			return &listings[i];
	return NULL;
}

static struct listing *start_listing(DIR *stream)
{
	const struct mount_parent *parent = mount_parent_at(dirfd(stream), "");

	for (struct listing *listing = listings; parent && listing < listings + LISTING_LIMIT;
	     listing++) {
		DIR *unused = NULL;

		if (!atomic_compare_exchange_strong(&listing->stream, &unused, stream))
			continue;
		listing_count++;
		listing->parent = parent;
		listing->in_tree = NEXT(opendir)(IN_TREE(parent->path));
		return listing;
	}
	return NULL;
}

static void end_listing(const DIR *stream)
{
	struct listing *listing = stream ? find_listing(stream) : NULL;

	if (!listing)
		return;
	if (listing->in_tree)
		NEXT(closedir)(listing->in_tree);
	listing_count--;
	listing->stream = NULL;
}

static struct dirent *read_ours(DIR *stream)
{
	int saved_errno = errno;
	struct listing *listing = find_listing(stream);
	struct dirent *entry = NULL;

	if (!listing)
		listing = start_listing(stream);
	/* Skip a name that the real directory has too, since it was listed already. */
	while (listing && listing->in_tree && (entry = NEXT(readdir)(listing->in_tree)))
		if (mount_parent_has(listing->parent, entry->d_name) &&
		    NEXT(faccessat)(dirfd(stream), entry->d_name, F_OK, 0))
			break;
	errno = saved_errno;
	return entry;
}

DIR *opendir(const char *path)
{
	return NEXT(opendir)(REDIRECTED(path));
}

struct dirent *readdir(DIR *stream)
{
	struct dirent *entry = NEXT(readdir)(stream);

	return entry ? entry : read_ours(stream);
}
ALIAS(readdir64, readdir);

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
int readdir_r(DIR *stream, struct dirent *entry, struct dirent **result)
{
	int error = NEXT(readdir_r)(stream, entry, result);
	const struct dirent *ours = error || *result ? NULL : read_ours(stream);

	if (ours)
		*result = memcpy(entry, ours, ours->d_reclen);
	return error;
}
ALIAS(readdir64_r, readdir_r);

void rewinddir(DIR *stream)
{
	end_listing(stream);
	NEXT(rewinddir)(stream);
}

void seekdir(DIR *stream, long position)
{
	end_listing(stream);
	NEXT(seekdir)(stream, position);
}

int closedir(DIR *stream)
{
	end_listing(stream);
	return NEXT(closedir)(stream);
}

typedef int entry_filter(const struct dirent *);
typedef int entry_order(const struct dirent **, const struct dirent **);

/* Appends verbsim's entries to those that libc has found. Returns the new count. */
static int scan_ours(const struct mount_parent *parent, struct dirent ***entries, int count,
		     entry_filter *filter)
{
	struct dirent **found = NULL;
	int found_count = NEXT(scandirat)(AT_FDCWD, IN_TREE(parent->path), &found, NULL, NULL);
	struct dirent **all = found_count > 0
				      ? reallocarray(*entries, count + found_count, sizeof(void *))
				      : NULL;
	int own_count = count;

	for (int i = 0; i < found_count; i++) {
		bool is_wanted = all && mount_parent_has(parent, found[i]->d_name);

		for (int own = 0; is_wanted && own < own_count; own++)
			is_wanted = strcmp(all[own]->d_name, found[i]->d_name) != 0;
		if (is_wanted && (!filter || filter(found[i])))
			all[count++] = found[i];
		else
			free(found[i]);
	}
	free(found);
	if (all)
		*entries = all;
	return count;
}

int scandirat(int directory, const char *path, struct dirent ***entries, entry_filter *filter,
	      entry_order *compare)
{
	int count = NEXT(scandirat)(directory, REDIRECTED_AT(directory, path), entries, filter,
				    compare);
	const struct mount_parent *parent = count < 0 ? NULL : mount_parent_at(directory, path);

	if (!parent)
		return count;
	count = scan_ours(parent, entries, count, filter);
	if (compare && count)
		qsort(*entries, count, sizeof(void *),
		      (int (*)(const void *, const void *))compare);
	return count;
}
ALIAS(scandirat64, scandirat);

int scandir(const char *path, struct dirent ***entries, entry_filter *filter, entry_order *compare)
{
	return scandirat(AT_FDCWD, path, entries, filter, compare);
}
ALIAS(scandir64, scandir);

/* glob()'s internal calls bypass the wrappers, so pass it the wrappers with GLOB_ALTDIRFUNC. */
int glob(const char *pattern, int flags, int (*on_error)(const char *, int), glob_t *found)
{
	int result;

	if (!found || (flags & GLOB_ALTDIRFUNC))
		return NEXT(glob)(pattern, flags, on_error, found);
	found->gl_opendir = (void *(*)(const char *))opendir;
	found->gl_readdir = (struct dirent * (*)(void *)) readdir;
	found->gl_closedir = (void (*)(void *))(void *)closedir;
	found->gl_stat = stat;
	found->gl_lstat = lstat;
	result = NEXT(glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
	found->gl_flags &= ~GLOB_ALTDIRFUNC;
	return result;
}
ALIAS(glob64, glob);
