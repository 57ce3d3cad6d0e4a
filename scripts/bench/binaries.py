"""The tracer's counts for each laid-out binary, and whether it still behaves as its baseline does."""

from collections.abc import Iterator
from statistics import geometric_mean

from bench.layouts import BASELINE, OURS, Contest, peers
from bench.table import Column, print_table, with_mean

Figures = list[float]  # one for each metric


def mean(rows: list[Figures]) -> Figures:
    return [geometric_mean(metric) for metric in zip(*rows, strict=True)]


def in_millions(count: float) -> str:
    return f"{count / 1e6:.{1 if count >= 1e6 else 4}f}"


def counts(contest: Contest) -> dict[str, Figures]:
    return {
        entrant: mean([[*contest.workload.trace(build.binary).counts] for build in builds])
        for entrant, builds in contest.builds.items()
    }


def faults(contest: Contest) -> Iterator[str]:
    workload = contest.workload
    expected = workload.trace(workload.baseline).output
    for entrant, builds in contest.builds.items():
        for build in dict.fromkeys(builds):
            if workload.trace(build.binary).output != expected:
                yield f"{workload.name}, {entrant}: {build.binary} does not print what the baseline prints"
            if build.warned():
                yield f"{workload.name}, {entrant}: the relink gave warnings, which are in {build.log}"


def report(contests: list[Contest]) -> bool:
    """Prints the tables, and says whether every binary was sound."""
    results = {contest.workload.name: counts(contest) for contest in contests}

    def shares(entrant: str, other: str) -> Column:
        ratios = {
            name: [a / b for a, b in zip(result[entrant], result[other], strict=True)]
            for name, result in results.items()
            if entrant in result and other in result
        }
        return with_mean(ratios, len(results), mean, lambda row: " / ".join(f"{share:.3f}" for share in row))

    millions = {name: " / ".join(map(in_millions, row[BASELINE])) for name, row in results.items()}
    columns = {f"{BASELINE}, millions": millions}
    columns |= {f"{entrant} / baseline": shares(entrant, BASELINE) for entrant in [*peers(contests), OURS]}
    columns |= {f"{OURS} / {peer}": shares(OURS, peer) for peer in peers(contests)}
    samplings = contests[0].samplings
    caption = (
        "Taken branches / L1i misses / iTLB misses on the `test` input, as `branchtrace` simulates them."
        f" Recordings of `train`: {len(samplings)}, at period {samplings[0].period}."
    )
    print_table("The binaries", caption, list(results), columns)

    found = [f"- **Fault:** {fault}." for contest in contests for fault in faults(contest)]
    print("\n".join(found) or "Every binary prints what its baseline prints, and no relink gave a warning.", end="\n\n")
    return not found
