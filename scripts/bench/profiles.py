"""Saved profiles: their size, how merging scales, what an old one is still worth, and a second round."""

import os
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from bench.binaries import mean
from bench.layouts import Contest
from bench.process import Command, run
from bench.table import Column, print_table
from bench.workload import WORKLOAD, Build, Layout, Workload

AGED = ("sqlite", "jaq")  # those that have an earlier release, NAME-old
FLEETS = (2, 100, 1000)


def llvm_option(workload: Workload, option: str) -> str:
    return f"-Cllvm-args={option}" if workload.name.startswith("jaq") else f"-mllvm {option}"


def saved(contest: Contest, binary: Path, recording: Path, folder: Path) -> Path:
    run(contest.tools.hotblocks, "save", binary, recording, "-o", folder / "profile")
    return folder / "profile"


def report_saving(contests: list[Contest], runs: int) -> bool:
    """Prints the table, and says whether each profile gave the layout of its recording."""
    sizes, saves, layouts, sound = Column(), Column(), Column(), True
    merges = {fleet: Column() for fleet in FLEETS}
    for contest in contests:
        workload, tools = contest.workload, contest.tools
        name, baseline, recording = workload.name, workload.baseline, workload.recording(contest.samplings[0])
        with workload.runner.draft() as draft:
            profile = saved(contest, baseline, recording, draft)
            size = profile.stat().st_size
            sizes[name] = f"{size / 1e6:.2f} MB, {size / recording.stat().st_size:.2%}"
            direct, indirect = Layout.named(draft, "direct"), Layout.named(draft, "saved")
            run(*tools.layout_command(baseline, recording, direct))
            entrants: list[tuple[Command, int]] = [
                ([tools.hotblocks, "save", baseline, recording, "-o", draft / "again"], 1),
                (tools.layout_command(baseline, profile, indirect), 1),
            ]
            saves[name], layouts[name] = map(str, workload.runner.race(entrants, 3 * runs))
            files = [(direct.clusters, indirect.clusters), (direct.order, indirect.order)]
            sound &= all(one.read_bytes() == other.read_bytes() for one, other in files)
            for fleet, column in merges.items():
                merge: Command = [tools.hotblocks, "merge", *[profile] * fleet, "-o", draft / "sum"]
                column[name] = str(workload.runner.measure(merge)[0])
    columns = {"Size, and of the recording's": sizes, "`save`": saves, "`layout` from it": layouts}
    columns |= {f"`merge` of {fleet:,}": column for fleet, column in merges.items()}
    print_table("Saved profiles", "Wall time and peak memory.", list(sizes), columns)
    print("Each gives the layout of its recording." if sound else "- **Fault:** a layout differs.", end="\n\n")
    return sound


def matched_by_clang(contest: Contest, old: Workload, profile: Path, draft: Path) -> Build:
    layout, hashed = Layout.named(draft), draft / "hashed"
    run(WORKLOAD, "link", old.name, hashed, environment={"COMPILE_FLAGS": llvm_option(old, "-emit-bb-hash")})
    run(*contest.tools.layout_command(hashed, profile, layout), "--block-hashes")
    return contest.workload.relink(layout, llvm_option(old, "-basic-block-section-match-infer"))


def second_round(contest: Contest, first: Build, draft: Path) -> Build:
    workload, recording = contest.workload, draft / "second.data"
    settings = [f"--period={contest.samplings[0].period}", str(first.binary)]
    run(*workload.wrapper("train"), workload.runner.tracer, "--perf-data", recording, *settings)
    os.chown(recording, os.getuid(), os.getgid())
    return contest.laid_out(first.binary, recording)[0]


def with_other_pgo(name: str) -> str:
    return name.removesuffix("-pgo") if name.endswith("-pgo") else f"{name}-pgo"


def aged(contest: Contest, all_workloads: list[Workload]) -> Iterator[tuple[str, Build, Build]]:
    """Each entrant's binaries, with the one from a fresh profile. Only our old profiles get every recording."""
    workload, old = contest.workload, Workload(f"{contest.workload.name}-old", contest.workload.runner)
    twins = [other for other in all_workloads if other.name == with_other_pgo(workload.name)]
    for sampling in contest.samplings:
        fresh, is_first = contest.ours(sampling)[0], sampling == contest.samplings[0]
        with workload.runner.draft() as draft:
            if is_first:
                yield "Second round", second_round(contest, fresh, draft), fresh
                for twin in twins:
                    profile = saved(contest, twin.baseline, twin.recording(sampling), draft)
                    yield "Across PGO", contest.laid_out(workload.baseline, profile)[0], fresh
            if workload.name in AGED:
                profile = saved(contest, old.baseline, old.recording(sampling), draft)
                yield "Old profile", contest.laid_out(workload.baseline, profile)[0], fresh
                if is_first:
                    yield "Old profile, matched by LLVM", matched_by_clang(contest, old, profile, draft), fresh


def report_age(contests: list[Contest]) -> bool:
    """Prints the table, and says whether every binary printed what its baseline does."""
    columns: dict[str, Column] = {}
    sound = True
    for contest in contests:
        workload, pairs = contest.workload, defaultdict(list)
        baseline = workload.trace(workload.baseline)
        for title, build, fresh in aged(contest, [other.workload for other in contests]):
            trace = workload.trace(build.binary)
            sound &= trace.output == baseline.output and not build.warned()
            pairs[title].append((trace.counts, workload.trace(fresh.binary).counts))
        for title, found in pairs.items():
            own, best = (mean([[*pair[side]] for pair in found]) for side in (0, 1))
            counts = zip(baseline.counts, own, best, strict=True)
            cell = " / ".join(f"{(before - after) / (before - least):.1%}" for before, after, least in counts)
            columns.setdefault(title, {})[workload.name] = f"{cell} ({own[0] / best[0]:.3f})"
    caption = (
        "The share that is kept of a fresh profile's saving in taken branches / L1i misses / iTLB misses on the `test`"
        " input, and in brackets the taken branches against the fresh profile's."
    )
    print_table("Old profiles", caption, [contest.workload.name for contest in contests], columns)
    print("Every binary is sound." if sound else "- **Fault:** a binary misbehaves, or a relink warned.", end="\n\n")
    return sound
