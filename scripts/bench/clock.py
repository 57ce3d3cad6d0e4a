"""CPU time on the real processor."""

import json
import os
import random
import shutil
import statistics
from collections import defaultdict
from pathlib import Path

from bench.estimate import geometric_mean, paired_ratio
from bench.layouts import BASELINE, OURS, Contest, peers
from bench.process import progress
from bench.table import Column, print_table, with_mean
from bench.workload import Workload

CONTROL = "Control"
FEWEST_ROUNDS = 5

Times = dict[str, list[float]]  # by entrant, one for each round


def time_once(workload: Workload, binary: Path) -> tuple[float, bytes]:
    # Each run gets a new copy under the same name. Otherwise the physical pages that a file happened to get, and the
    # length of its path, would favour one binary in every round, and no number of rounds would average that out.
    copy = workload.runner.scratch / "timed"
    shutil.copy(binary, copy)
    try:
        usage, output = workload.runner.measure([copy], workload.wrapper("test"), core=max(os.sched_getaffinity(0)))
    finally:
        copy.unlink()
    return usage.cpu, output


def time_rounds(contests: list[Contest], rounds: int) -> tuple[dict[str, Times], set[str]]:
    """Times by workload, and the binaries whose output was wrong."""
    # This also builds everything first, and brings the inputs into the page cache.
    expected = [time_once(contest.workload, contest.builds[BASELINE][0].binary)[1] for contest in contests]
    times: dict[str, Times] = {contest.workload.name: defaultdict(list) for contest in contests}
    wrong = set()
    for number in range(rounds):
        if number % 10 == 0:
            progress(f"round {number + 1} of {rounds}")
        # A round visits every workload, so that a noisy spell costs each a few pairs and none all of them.
        for contest, right_output in zip(contests, expected, strict=True):
            entrants = [*contest.builds.items(), (CONTROL, contest.builds[BASELINE])]
            random.shuffle(entrants)
            for entrant, builds in entrants:
                binary = builds[number % len(builds)].binary
                seconds, output = time_once(contest.workload, binary)
                times[contest.workload.name][entrant].append(seconds)
                if output != right_output:
                    wrong.add(str(binary))
    return times, wrong


def report(contests: list[Contest], rounds: int) -> bool:
    """Prints the table, and says whether every run printed the right output."""
    times, wrong = time_rounds(contests, rounds)
    (contests[0].workload.runner.results / "clock.json").write_text(json.dumps(times) + "\n")

    def shares(entrant: str, other: str) -> Column:
        ratios = {name: paired_ratio(t[entrant], t[other]) for name, t in times.items() if entrant in t and other in t}
        return with_mean(ratios, len(times), geometric_mean, str)

    columns = {BASELINE: {name: f"{statistics.median(t[BASELINE]):.3f} s" for name, t in times.items()}}
    columns |= {f"{entrant} / baseline": shares(entrant, BASELINE) for entrant in [CONTROL, *peers(contests), OURS]}
    columns |= {f"{OURS} / {peer}": shares(OURS, peer) for peer in peers(contests)}
    caption = (
        f"CPU time on the `test` input, over {rounds} shuffled, pinned rounds: trimmed means of the ratios in each"
        " round, with 95% confidence intervals. The control is another copy of the baseline."
    )
    print_table("The clock", caption, list(times), columns)
    for binary in sorted(wrong):
        print(f"**Fault:** {binary} does not print what the baseline prints.\n")
    return not wrong
