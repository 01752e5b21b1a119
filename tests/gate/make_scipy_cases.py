"""Writes the cases for tests/unit/statistics_test.c, with SciPy's answers.

    python3 tests/gate/make_scipy_cases.py > tests/gate/scipy-cases.json
"""
import itertools
import json
import random
from typing import Any, Iterator, Optional

import numpy
import scipy
from scipy import stats

ALPHA = 0.05
EXACT_PAIR_LIMIT = 900
EXACT_DIFFERENCE_LIMIT = 50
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


def signed_rank_p(differences: Any, alternative: str) -> float:
    changes = numpy.array([difference for difference in differences if difference])
    if len(changes) > EXACT_DIFFERENCE_LIMIT:
        return float(stats.wilcoxon(changes, alternative=alternative, method="approx",
                                    correction=True).pvalue)
    if len(set(abs(changes))) == len(changes):
        return float(stats.wilcoxon(changes, alternative=alternative, method="exact").pvalue)
    return float(stats.permutation_test(
        (numpy.sign(changes) * stats.rankdata(abs(changes)),), lambda x, axis: x.sum(axis=axis),
        permutation_type="samples", alternative=alternative, vectorized=True,
        n_resamples=numpy.inf).pvalue)


def difference_interval(differences: Values) -> Optional[list[float]]:
    """As `interval`, for the signed-rank test."""
    means = [(a + b) / 2 for a, b in itertools.combinations_with_replacement(differences, 2)]
    shifts, middle = sorted(set(means)), numpy.median(means)
    distinct = numpy.array(differences) + numpy.arange(len(differences)) * 1e-4

    def rejects(shift: float, alternative: str) -> bool:
        return 2 * signed_rank_p(distinct - shift, alternative) <= ALPHA

    if not rejects(shifts[0] - 0.25, "greater"):
        return None
    return [next(s for s in shifts if s >= middle or not rejects(s + 0.25, "greater")),
            next(s for s in reversed(shifts) if s <= middle or not rejects(s - 0.25, "less"))]


def paired_samples() -> Iterator[Values]:
    generator = random.Random(2)

    def draw(count: int, spread: int, shift: float) -> Values:
        return [round(spread * (shift + generator.gauss(0, 1))) for _ in range(count)]

    for count in (1, 5, 6, 8, 10, 11, 25, 50, 51, 90):
        for shift in (0, 0.7, -3):
            yield draw(count, 10**7, shift)
    for count in (6, 10, 14, 100, 200):
        for spread, shift in ((1, 0.3), (1, 1.5), (3, -1), (3, 4)):
            yield draw(count, spread, shift)
    yield [3] * 10
    yield [3, -3] * 5


def describe_pairs(differences: Values) -> dict[str, Any]:
    return {"differences": differences, "p": signed_rank_p(differences, "two-sided"),
            "interval": difference_interval(differences)}


def listed(cases: Iterator[dict[str, Any]]) -> str:
    return "[\n" + ",\n".join(json.dumps(case, separators=(",", ":")) for case in cases) + "\n]"


if __name__ == "__main__":
    print(f'{{"scipy": "{scipy.__version__}", "alpha": {ALPHA}, '
          f'"cases": {listed(describe(*pair) for pair in samples())}, '
          f'"paired_cases": {listed(map(describe_pairs, paired_samples()))}}}')
