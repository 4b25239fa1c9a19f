/* What the machine allows that matters to verbsim. */
#pragma once

void doctor_print_machine(void);
