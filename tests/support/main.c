/* The main() of a test program that has none. Its argument is a pattern that picks cases. */
#include "support/suite.h"

int main(int argc, char **argv)
{
	return run_test_cases(argc > 1 ? argv[1] : NULL, provider_confirm);
}
