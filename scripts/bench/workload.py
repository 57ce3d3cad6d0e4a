"""One workload: its baseline, recordings, relinks and traced counts, each cached by what it was made from."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from bench.process import SCRIPTS, Command, Runner, digest, progress, run

WORKLOAD = SCRIPTS / "workloads/workload"
PLAIN = ["sqlite", "python", "postgres", "cc1"]
GROUPS = {
    "plain": PLAIN,
    "pgo": [f"{name}-pgo" for name in PLAIN],
    "unseen": ["cppcheck", "jaq"],
    "small": sorted(f"small-{source.stem}" for source in (SCRIPTS / "workloads/small").glob("*.c")),
}
METRICS = ("taken_branches", "l1i_misses", "itlb_misses")


@dataclass(frozen=True)
class Sampling:
    period: int = 2003
    seed: int = 1


@dataclass(frozen=True)
class Layout:
    clusters: Path
    order: Path

    @staticmethod
    def named(folder: Path, name: str = "layout") -> "Layout":
        return Layout(folder / f"{name}.clusters", folder / f"{name}.order")


@dataclass(frozen=True)
class Build:
    binary: Path
    log: Path | None = None  # what the compiler and linker said

    def warned(self) -> bool:
        return self.log is not None and self.log.stat().st_size > 0


@dataclass(frozen=True)
class Trace:
    counts: list[int]  # one for each of METRICS
    output: str  # a digest


class Workload:
    def __init__(self, name: str, runner: Runner) -> None:
        self.name, self.runner, self.folder = name, runner, runner.results / name

    @cached_property
    def baseline(self) -> Path:
        return Path(subprocess.check_output([WORKLOAD, "build", self.name], text=True).rstrip("\n"))

    @cached_property
    def identity(self) -> str:
        return digest(self.baseline)

    def wrapper(self, input_name: str) -> Command:
        return [WORKLOAD, "run", self.name, input_name]

    def recording(self, sampling: Sampling, input_name: str = "train") -> Path:
        """A recording of one of the inputs. It has a plain name, to be of use by hand too."""
        suffix = "" if sampling == Sampling() else f"-{sampling.period}-{sampling.seed}"
        suffix += "" if input_name == "train" else f"-{input_name}"
        path = self.folder / f"perf{suffix}.data"
        stamp = path.with_suffix(".baseline")
        if not (path.exists() and stamp.exists() and stamp.read_text() == self.identity):
            settings = [f"--period={sampling.period}", f"--seed={sampling.seed}", self.baseline]
            progress(f"making {path}")
            self.folder.mkdir(exist_ok=True)
            with self.runner.draft() as draft:
                output: Command = ["--perf-data", draft / path.name]
                run(*self.wrapper(input_name), self.runner.tracer, *output, *map(str, settings))
                os.chown(draft / path.name, os.getuid(), os.getgid())  # perf refuses a file of postgres's user
                (draft / path.name).rename(path)
            stamp.write_text(self.identity)
        return path

    def relink(self, layout: Layout, compile_flags: str = "", link_flags: str = "") -> Build:
        def make(draft: Path) -> None:
            flags = {"COMPILE_FLAGS": compile_flags, "LINK_FLAGS": link_flags}
            said = run(WORKLOAD, "link", self.name, draft / "binary", layout.clusters, layout.order, environment=flags)
            (draft / "log").write_bytes(said.stdout + said.stderr)

        key = digest(self.identity, layout.clusters, layout.order, compile_flags, link_flags)
        folder = self.runner.cached(self.folder / f"relink-{key}", make)
        return Build(folder / "binary", folder / "log")

    def trace(self, binary: Path, input_name: str = "test") -> Trace:
        """The tracer's counts on one of the inputs."""

        def make(draft: Path) -> None:
            result = run(*self.wrapper(input_name), self.runner.tracer, "--stats", draft / "stats.json", binary)
            (draft / "output").write_bytes(result.stdout)

        suffix = "" if input_name == "test" else f"-{input_name}"
        key = digest(binary, self.runner.tracer.with_name("plugin.c"))
        folder = self.runner.cached(self.folder / f"trace-{key}{suffix}", make)
        stats = json.loads((folder / "stats.json").read_text())
        return Trace([stats[metric] for metric in METRICS], digest(folder / "output"))
