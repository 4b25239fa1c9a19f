"""Usage: pyverbs_suite.py OUTCOMES --dev DEVICE

Runs all of rdma-core's tests, from ./tests, and compares their outcomes with a
file. There, a line "OUTCOME: REASON" is followed by the tests that have that
outcome. A test that is not listed may pass or skip, but not fail.
"""
import collections
import importlib
import random
import sys
import unittest
from typing import Dict, Iterator, Tuple

DRAWS = 20


def read_outcomes(path: str) -> Dict[str, str]:
    outcomes = {}
    outcome = ''
    with open(path) as lines:
        for line in lines:
            if line.startswith('\t'):
                outcomes[line.strip()] = outcome
            elif line.strip() and not line.startswith('#'):
                outcome = line.partition(':')[0]
    return outcomes


def cases_of(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        if isinstance(member, unittest.TestSuite):
            yield from cases_of(member)
        else:
            yield member


def run_afresh(case: unittest.TestCase) -> Tuple[str, str]:
    """Returns the outcome, and what the test said about it."""
    result = unittest.TestResult()
    fresh = type(case)(case.id().rpartition('.')[2])
    unittest.TestSuite([fresh]).run(result)
    for _, text in result.errors + result.failures:
        return 'fails', text
    for _, text in result.skipped:
        return 'skips', text
    return 'passes', ''


def run(case: unittest.TestCase, must_pass: bool) -> Tuple[str, str]:
    """Some tests draw attributes at random, and skip if the adapter lacks one.

    One that must pass then draws again. A failure is always final.
    """
    for seed in range(DRAWS if must_pass else 1):
        random.seed(seed)
        outcome, text = run_afresh(case)
        if outcome != 'skips':
            break
    return outcome, text


def main() -> int:
    expected = read_outcomes(sys.argv.pop(1))
    sys.path[:0] = ['.', 'tests']
    tests = importlib.import_module('tests')
    importlib.import_module('args_parser').parser.parse_args()
    suite = unittest.defaultTestLoader.loadTestsFromModule(tests)
    totals: Dict[str, int] = collections.Counter()
    surprises = []

    for case in cases_of(suite):
        name = case.id().partition('.')[2]
        listed = expected.pop(name, None)
        outcome, text = run(case, must_pass=listed == 'passes')
        print(outcome, name, text.strip().rpartition('\n')[2], flush=True)
        totals[outcome] += 1
        if outcome != listed and (listed or outcome == 'fails'):
            surprises.append(f'{name} {outcome}, unexpectedly: {text}')
    surprises += [f'{name} is listed, but did not run' for name in expected]

    print(*surprises, sep='\n')
    print(', '.join(f'{key} {totals[key]}' for key in sorted(totals)))
    return 1 if surprises else 0


if __name__ == '__main__':
    sys.exit(main())
