"""Adds up the outcomes, and decides whether the run passed."""

from collections import Counter

from .trial import Outcome, Verdict

# A run in which fewer results than this show a kind of change has not tested that kind.
LEAST_SHARE = 0.1
# Among fewer results, chance alone can leave a kind out.
LEAST_RESULTS = 5


def describe(outcome: Outcome) -> str:
    head = f"seed {outcome.seed}, {outcome.toolchain.name}, {outcome.settings}: {outcome.verdict.value}"
    return "\n    ".join([head, *outcome.detail.splitlines()])


def measures(outcomes: list[Outcome]) -> dict[str, tuple[int, int]]:
    """For each kind of change, how often it was seen, and how often it could have been."""
    found = [outcome.evidence for outcome in outcomes if outcome.evidence]
    # Clang 16 cannot clone.
    clonable = [outcome.evidence for outcome in outcomes if outcome.evidence and outcome.toolchain.version >= 19]
    return {
        "results with a cold part": (sum(one.split for one in found), len(found)),
        "results with a clone": (sum(one.cloned for one in clonable), len(clonable)),
        "results with functions reordered": (sum(one.reordered for one in found), len(found)),
        "inputs that ran a cold part": (sum(one.cold_runs for one in found), sum(one.runs for one in found)),
    }


def report(outcomes: list[Outcome], cpu_seconds: float) -> bool:
    """Prints the summary, and returns whether the run passed."""
    verdicts, seen = Counter(outcome.verdict for outcome in outcomes), measures(outcomes)
    rows = {"programs": str(len(outcomes))}
    for name, count in Counter(outcome.toolchain.name for outcome in outcomes).items():
        same = sum(outcome.toolchain.name == name and outcome.verdict is Verdict.SAME for outcome in outcomes)
        rows[f"  {name}"] = f"{same} of {count} the same"
    shown = (verdict for verdict in Verdict if verdicts[verdict] or verdict in (Verdict.SAME, Verdict.WRONG))
    rows |= {verdict.value: str(verdicts[verdict]) for verdict in shown}
    rows |= {name: f"{count} of {total}" for name, (count, total) in seen.items()}
    rows["CPU seconds for each program"] = f"{cpu_seconds / len(outcomes):.2f}"
    width = max(map(len, rows)) + 2
    for name, value in rows.items():
        print(f"{name + ':':{width}}{value}")

    problems = [
        f"too few {name}"
        for name, (count, total) in seen.items()
        if total >= LEAST_RESULTS and count < LEAST_SHARE * total
    ]
    if failed := [outcome.seed for outcome in outcomes if outcome.verdict.is_failure()]:
        problems.append(f"seeds {' '.join(map(str, failed))}")
    elif verdicts[Verdict.SAME] < LEAST_SHARE * len(outcomes):
        problems.append("too few programs gave a result")
    for problem in problems:
        print(f"FAILED: {problem}")
    return not problems
