"""Ratios with confidence intervals, from noisy pairs of timings.

Interference makes a few runs far slower than the rest, so the centre is a trimmed mean of the pairs' log ratios.
Its error comes from the winsorized variance, as in Yuen's test.
"""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

TRIMMED_SHARE = 0.2  # from each end


def t_quantile(freedom: float) -> float:
    """The 97.5% point of Student's t, by its expansion around the normal's: within 1% from two degrees of freedom."""
    z = statistics.NormalDist().inv_cdf(0.975)
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))


@dataclass(frozen=True)
class Ratio:
    log: float
    variance: float  # of `log`
    freedom: float

    def interval(self) -> tuple[float, float]:
        reach = t_quantile(self.freedom) * math.sqrt(self.variance)
        return math.exp(self.log - reach), math.exp(self.log + reach)

    def __str__(self) -> str:
        low, high = self.interval()
        return f"{math.exp(self.log):.3f} ({low:.3f} to {high:.3f})"


def paired_ratio(times: Sequence[float], others: Sequence[float]) -> Ratio:
    logs = sorted(math.log(time / other) for time, other in zip(times, others, strict=True))
    cut = int(len(logs) * TRIMMED_SHARE)
    kept = logs[cut : len(logs) - cut]
    winsorized = kept + [kept[0], kept[-1]] * cut
    variance = statistics.variance(winsorized) * (len(logs) - 1) / (len(kept) * (len(kept) - 1))
    return Ratio(statistics.fmean(kept), variance, len(kept) - 1)


def geometric_mean(ratios: Sequence[Ratio]) -> Ratio:
    """The mean of independent ratios, with Satterthwaite's degrees of freedom."""
    variance = sum(ratio.variance for ratio in ratios)
    freedom = variance**2 / sum(ratio.variance**2 / ratio.freedom for ratio in ratios) if variance else math.inf
    return Ratio(statistics.fmean(ratio.log for ratio in ratios), variance / len(ratios) ** 2, freedom)
