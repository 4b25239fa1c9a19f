/* With the linker's --wrap=NAME, the product calls __wrap_NAME, which may call __real_NAME. */
#pragma once

#define WRAPPED(name) extern __typeof__(name) __real_##name, __wrap_##name
