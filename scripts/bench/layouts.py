"""How hotblocks and its peers are run, and the binaries that they make of a workload."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from bench.process import Command, digest, progress, run
from bench.workload import Build, Layout, Sampling, Workload

BASELINE, OURS, PROPELLER, BOLT = "Baseline", "hotblocks", "Propeller", "BOLT"
BOLT_FLAGS = [
    "-reorder-blocks=ext-tsp",
    "-reorder-functions=cdsort",
    "-split-functions",
    "-split-all-cold",
    "-split-eh",
]


def perf2bolt_command(binary: Path, recording: Path, output: Path) -> Command:
    return ["perf2bolt-22", binary, "-p", recording, "-o", output]


def propeller_command(propeller: Path, binary: Path, recording: Path, layout: Layout) -> Command:
    common: Command = [propeller, f"--binary={binary}", f"--profile={recording}"]
    if "create_llvm_prof" not in propeller.name:
        return [*common, f"--cc_profile={layout.clusters}", f"--ld_profile={layout.order}"]
    # The newer tool clusters call chains by default.
    settings = ["--format=propeller", "--propeller_call_chain_clustering"]
    return [*common, *settings, f"--out={layout.clusters}", f"--propeller_symorder={layout.order}"]


@dataclass(frozen=True)
class Tools:
    hotblocks: Path
    layout_arguments: list[str]
    compile_flags: str
    link_flags: str
    bolt: bool
    propeller: Path | None
    propeller_layouts: Path | None

    def layout_command(self, binary: Path, recording: Path, layout: Layout) -> Command:
        outputs: Command = ["--clusters", layout.clusters, "--order", layout.order]
        # Like its peers, it splits every function, whether or not a crash report could name the parts.
        return [self.hotblocks, "layout", binary, recording, *outputs, "--allow-unnamed-parts", *self.layout_arguments]


@dataclass
class Contest:
    """A workload, with the tools that compete on it and the recordings that they read."""

    workload: Workload
    tools: Tools
    samplings: list[Sampling]

    @cached_property
    def builds(self) -> dict[str, list[Build]]:
        """Each entrant's binaries: one for each recording, or just one if it reads none."""
        tools, workload = self.tools, self.workload
        builds = {BASELINE: [Build(workload.baseline)], OURS: [self.ours(sampling)[0] for sampling in self.samplings]}
        if tools.propeller:
            builds[PROPELLER] = [self.propelled(tools.propeller, sampling) for sampling in self.samplings]
        elif tools.propeller_layouts:
            layout = Layout.named(tools.propeller_layouts, workload.name)
            if layout.clusters.exists():
                builds[PROPELLER] = [workload.relink(layout)]
            else:
                progress(f"Propeller sits out {workload.name}: there is no {layout.clusters}")
        if tools.bolt:
            builds[BOLT] = [self.bolted(sampling) for sampling in self.samplings]
        return builds

    def ours(self, sampling: Sampling, input_name: str = "train", *more: str | Path) -> tuple[Build, dict[str, Any]]:
        """The relinked binary, and what the summary says of its pair of files."""
        return self.laid_out(self.workload.baseline, self.workload.recording(sampling, input_name), *more)

    def laid_out(self, binary: Path, profile: Path, *more: str | Path) -> tuple[Build, dict[str, Any]]:
        """The same, from any build of the workload and any profile."""
        with self.workload.runner.draft() as draft:
            layout, stats = Layout.named(draft), draft / "stats.json"
            run(*self.tools.layout_command(binary, profile, layout), "--stats", stats, *more)
            summary = json.loads(stats.read_text())["outputs"][0]
            return self.workload.relink(layout, self.tools.compile_flags, self.tools.link_flags), summary

    def propelled(self, propeller: Path, sampling: Sampling) -> Build:
        with self.workload.runner.draft() as draft:
            layout = Layout.named(draft)
            run(*propeller_command(propeller, self.workload.baseline, self.workload.recording(sampling), layout))
            return self.workload.relink(layout)

    def bolted(self, sampling: Sampling) -> Build:
        baseline, recording = self.workload.baseline, self.workload.recording(sampling)

        def make(draft: Path) -> None:
            run(*perf2bolt_command(baseline, recording, draft / "profile"))
            run("llvm-bolt-22", baseline, "-data", draft / "profile", "-o", draft / "binary", *BOLT_FLAGS)

        key = digest(self.workload.identity, recording, *BOLT_FLAGS)
        return Build(self.workload.runner.cached(self.workload.folder / f"bolt-{key}", make) / "binary")


def peers(contests: list[Contest]) -> list[str]:
    return [peer for peer in (PROPELLER, BOLT) if any(peer in contest.builds for contest in contests)]
