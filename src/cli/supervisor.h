/* Runs a program as a child, forwards signals to it, and mirrors its stops for job control. */
#pragma once

#include "cli/run.h"

supervise_fn supervise_program;
