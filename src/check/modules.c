#include "check/modules.h"

#include <link.h>
#include <string.h>

static int match_module(struct dl_phdr_info *info, size_t size, void *argument)
{
	struct module *module = argument;

	(void)size;
	for (unsigned i = 0; i < info->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD &&
		    module->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
			module->path = info->dlpi_name;
			module->base = info->dlpi_addr;
			return 1;
		}
	}
	return 0;
}

struct module module_at(uintptr_t address)
{
	struct module module = { .address = address };

	dl_iterate_phdr(match_module, &module);
	return module;
}

bool module_is_verbsims(uintptr_t address)
{
	const char *own = module_at((uintptr_t)module_at).path;
	const char *path = module_at(address).path;
	const char *slash = own ? strrchr(own, '/') : NULL;

	return slash && path && strncmp(own, path, slash + 1 - own) == 0;
}
