"""Writes the cases for tests/unit/statistics_test.c, with SciPy's answers.

    python3 tests/gate/make_scipy_cases.py > tests/gate/scipy-cases.json
"""
import json
import random
from typing import Any, Iterator, Optional

import numpy
import scipy
from scipy import stats

ALPHA = 0.05
EXACT_PAIR_LIMIT = 900
Values = list[int]


def method_for(first: Values, second: Values) -> str:
    if len(first) * len(second) > EXACT_PAIR_LIMIT:
        return "asymptotic"
    # SciPy's exact method takes no account of ties, but its test over all permutations does.
    return "exact" if len({*first, *second}) == len(first + second) else "permutation"


def p_value(first: Values, second: Values) -> float:
    method = method_for(first, second)
    if method != "permutation":
        return float(stats.mannwhitneyu(first, second, method=method).pvalue)
    ranks = stats.rankdata(first + second)
    return float(stats.permutation_test(
        (ranks[:len(first)], ranks[len(first):]), lambda x, _, axis: x.sum(axis=axis),
        vectorized=True, n_resamples=numpy.inf).pvalue)


def interval(first: Values, second: Values) -> Optional[list[int]]:
    """The shifts that SciPy's test does not reject, found by trying one in each gap."""
    method = "asymptotic" if method_for(first, second) == "asymptotic" else "exact"
    shifts = sorted({b - a for a in first for b in second})
    # Tiny and distinct, to break ties within a sample.
    a = numpy.array(first) + numpy.arange(len(first)) * 1e-4
    b = numpy.array(second) + numpy.arange(len(second)) * 1e-4

    def rejects(shift: float) -> bool:
        return bool(stats.mannwhitneyu(a + shift, b, method=method).pvalue <= ALPHA)

    if not rejects(shifts[0] - 0.5):
        return None
    # With ties, every gap can be rejected, and the interval is the one shift between them.
    middle = numpy.median([y - x for x in first for y in second])
    return [next(s for s in shifts if s >= middle or not rejects(s + 0.5)),
            next(s for s in reversed(shifts) if s <= middle or not rejects(s - 0.5))]


def samples() -> Iterator[tuple[Values, Values]]:
    generator = random.Random(1)

    def draw(count: int, spread: int, shift: float) -> Values:
        return [round(spread * (10 + shift + generator.gauss(0, 1))) for _ in range(count)]

    for sizes in [(1, 1), (1, 7), (2, 2), (3, 3), (4, 4), (5, 5), (3, 12), (12, 3), (10, 10),
                  (9, 11), (20, 20), (30, 30), (1, 60), (30, 31), (50, 40), (4, 230)]:
        for shift in (0, 1, -3):
            yield draw(sizes[0], 10**7, 0), draw(sizes[1], 10**7, shift)
    for sizes in [(2, 3), (4, 4), (5, 5), (6, 9), (12, 3), (10, 10), (31, 30), (60, 45)]:
        for spread, shift in ((1, 0), (1, 1.5), (3, -1), (3, 4)):
            yield draw(sizes[0], spread, 0), draw(sizes[1], spread, shift)
    # As allocation behaves.
    yield [7] * 10, [7] * 10
    yield [7] * 10, [8] * 10
    yield [7] * 9 + [8], [8] * 6
    yield [7] * 40, [8] * 40


def describe(first: Values, second: Values) -> dict[str, Any]:
    return {"method": method_for(first, second), "first": first, "second": second,
            "medians": [numpy.median(first), numpy.median(second)],
            "u": stats.mannwhitneyu(first, second).statistic, "p": p_value(first, second),
            "interval": interval(first, second)}


if __name__ == "__main__":
    cases = ",\n".join(json.dumps(describe(*pair), separators=(",", ":")) for pair in samples())
    print(f'{{"scipy": "{scipy.__version__}", "alpha": {ALPHA}, "cases": [\n{cases}\n]}}')
