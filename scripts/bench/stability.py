"""How much a layout changes from a recording of `train` to one of `test`, and what it costs to keep the first."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import fmean

from bench.binaries import Figures, mean
from bench.layouts import Contest
from bench.process import run
from bench.table import Column, print_table
from bench.workload import Layout, Sampling


@dataclass(frozen=True)
class Function:
    blocks: list[bytes]  # of all its clusters, clones included
    lines: list[bytes]
    neighbour: bytes | None  # the symbol after its own


def functions(layout: Layout) -> dict[bytes, Function]:
    following = dict(pairwise(layout.order.read_bytes().splitlines()))
    found, unit, lines = {}, b"", list[bytes]()
    for line in layout.clusters.read_bytes().splitlines()[1:]:
        if line.startswith(b"m "):
            unit = line
        elif line.startswith(b"f "):
            blocks, lines = list[bytes](), []
            found[unit + line], unit = Function(blocks, lines, following.get(line.split()[-1])), b""
        else:
            lines.append(line)
            blocks += line.split()[1:] if line.startswith(b"c ") else []
    return found


def churn(old: Layout, new: Layout) -> Figures:
    """The shares of the functions in both layouts that have other blocks, another neighbour, and any other line."""
    before, after = functions(old), functions(new)
    pairs = [(before[name], after[name]) for name in before.keys() & after.keys()]
    changes = [(a.blocks != b.blocks, a.neighbour != b.neighbour, a.lines != b.lines) for a, b in pairs]
    return [fmean(kind) for kind in zip(*changes, strict=True)]


def keeping(previous: Layout) -> list[str | Path]:
    return ["--previous-clusters", previous.clusters, "--previous-order", previous.order]


@contextmanager
def laid_out(contest: Contest, recording: Path, *more: str | Path) -> Iterator[Layout]:
    with contest.workload.runner.draft() as draft:
        layout = Layout.named(draft)
        run(*contest.tools.layout_command(contest.workload.baseline, recording, layout), *more)
        yield layout


def churns(contest: Contest, sampling: Sampling) -> list[Figures]:
    """Without the previous layout, and with it."""
    train, test = (contest.workload.recording(sampling, name) for name in ("train", "test"))
    with (
        laid_out(contest, train) as first,
        laid_out(contest, test) as fresh,
        laid_out(contest, test, *keeping(first)) as kept,
    ):
        return [churn(first, fresh), churn(first, kept)]


def report_churn(contests: list[Contest]) -> None:
    columns: dict[str, Column] = {"No previous layout": {}, "With it": {}}
    for contest in contests:
        results = [churns(contest, sampling) for sampling in contest.samplings]
        for column, rows in zip(columns.values(), zip(*results, strict=True), strict=True):
            column[contest.workload.name] = " / ".join(f"{fmean(kind):.1%}" for kind in zip(*rows, strict=True))
    caption = (
        "Hot functions with another block order / another neighbour / any other line in the cluster file, from a"
        f" recording of `train` to one of `test`. Pairs of recordings: {len(contests[0].samplings)}."
    )
    print_table("Churn", caption, [contest.workload.name for contest in contests], columns)


def report_keeping(contests: list[Contest]) -> bool:
    """Prints the table, and says whether every binary was sound."""
    column, is_sound = Column(), True
    for contest in contests:
        workload, ratios = contest.workload, []
        for sampling in contest.samplings:
            with laid_out(contest, workload.recording(sampling)) as first:
                builds = [contest.ours(sampling, "test", *more)[0] for more in (keeping(first), [])]
            kept, fresh = (workload.trace(build.binary) for build in builds)
            ratios.append([a / b for a, b in zip(kept.counts, fresh.counts, strict=True)])
            is_sound &= kept.output == workload.trace(workload.baseline).output and not builds[0].warned()
        column[workload.name] = " / ".join(f"{ratio:.3f}" for ratio in mean(ratios))
    caption = (
        "Taken branches / L1i misses / iTLB misses on `test`, from a recording of `test`. The previous layout is from"
        f" one of `train`. Pairs of recordings: {len(contests[0].samplings)}."
    )
    print_table("Keeping the previous layout", caption, list(column), {"With it / without": column})
    if not is_sound:
        print("- **Fault:** a relink gave a warning, or its binary does not print what the baseline prints.\n")
    return is_sound
