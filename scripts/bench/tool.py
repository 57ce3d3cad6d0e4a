"""The time and memory of `hotblocks layout`, beside its peers'."""

from collections import defaultdict

from bench.layouts import OURS, PROPELLER, Contest, perf2bolt_command, propeller_command
from bench.process import Usage, progress, run
from bench.table import Column, print_table
from bench.workload import Layout

# Ours is short, so one run is noisier and more runs cost little.
OUR_REPEATS = 7


def race(contest: Contest, runs: int) -> dict[str, Usage]:
    workload, tools = contest.workload, contest.tools
    inputs = workload.baseline, workload.recording(contest.samplings[0])
    progress(f"timing the tools on {workload.name}")
    with workload.runner.draft() as draft:
        ours = tools.layout_command(*inputs, Layout.named(draft))
        entrants = {OURS: (ours, OUR_REPEATS)}
        if tools.propeller:
            entrants[PROPELLER] = propeller_command(tools.propeller, *inputs, Layout.named(draft, "propeller")), 1
        if tools.bolt:
            entrants["perf2bolt"] = perf2bolt_command(*inputs, draft / "profile"), 1
        run(*ours)  # brings the inputs into the page cache
        return dict(zip(entrants, workload.runner.race(list(entrants.values()), runs), strict=True))


def report(contests: list[Contest], runs: int) -> None:
    columns: defaultdict[str, Column] = defaultdict(dict)
    for contest in contests:
        name, usages = contest.workload.name, race(contest, runs)
        columns["Recording"][name] = f"{contest.workload.recording(contest.samplings[0]).stat().st_size / 1e6:,.1f} MB"
        ours = usages.pop(OURS)
        columns[OURS][name] = str(ours)
        for peer, usage in usages.items():
            columns[peer][name] = str(usage)
            ratios = f"{usage.wall / ours.wall:.1f}, {usage.peak_bytes / ours.peak_bytes:.1f}"
            columns[f"{peer} / {OURS}"][name] = ratios
    caption = (
        f"Wall time and peak memory, with a warm page cache: medians of {runs * OUR_REPEATS} runs of hotblocks,"
        f" interleaved with {runs} of each peer. perf2bolt only converts the profile; it lays nothing out."
    )
    print_table("The tools", caption, [contest.workload.name for contest in contests], columns)
