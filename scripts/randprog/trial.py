"""Takes one program through hotblocks, and compares the result with its baseline."""

import enum
import itertools
import json
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import build
from .evidence import Evidence, gather
from .process import Finished, run
from .program import generate
from .toolchain import QEMU_VARIABLES, Toolchain

BRANCHTRACE = Path(__file__).resolve().parent.parent / "branchtrace/branchtrace"
PERIOD = 601
RUN_CPU_SECONDS = 2


class Verdict(enum.Enum):
    SAME = "same as the baseline"
    WRONG = "wrong program"
    OPTIMIZE_FAILED = "optimize failed"
    LAYOUT_FAILED = "layout or flags failed"
    REBUILD_FAILED = "rebuild failed"
    REFUSED = "verify refused"
    NO_BASELINE = "no baseline"

    def is_failure(self) -> bool:
        # By hand, hotblocks cannot try an object again. An error that stops the user is the best that it can do.
        return self not in (Verdict.SAME, Verdict.REBUILD_FAILED, Verdict.REFUSED)


@dataclass(frozen=True)
class Outcome:
    seed: int
    toolchain: Toolchain
    settings: build.Settings
    verdict: Verdict
    detail: str = ""
    evidence: Evidence | None = None


class Stop(Exception):
    def __init__(self, verdict: Verdict, detail: str) -> None:
        self.verdict, self.detail = verdict, detail


def reason(finished: Finished) -> str:
    """The lines of a failed command that most likely say why."""
    lines = (finished.stdout + finished.stderr).splitlines()
    errors = [line.strip() for line in lines if "error" in line or line.startswith(("hotblocks:", "cause:"))]
    return "\n".join(errors[:3] or lines[-3:]) or finished.ending()


def difference(expected: Finished, actual: Finished) -> str | None:
    if actual.status != expected.status:
        return f"{actual.ending()}, where the baseline has {expected.ending()}"
    for want, got in itertools.zip_longest(expected.stdout.split("\n"), actual.stdout.split("\n")):
        if want != got:
            return f"prints {got!r}, where the baseline prints {want!r}"
    return None


class Trial:
    """Its folder ends up with the trees `baseline` and `tree`, the recording, and a `log` of all commands."""

    def __init__(self, seed: int, toolchain: Toolchain, hotblocks: Path, folder: Path) -> None:
        self.seed, self.toolchain, self.hotblocks, self.folder = seed, toolchain, hotblocks, folder
        self.program, self.settings = generate(seed), build.choose(seed, toolchain)
        self.tree, self.baseline, self.recording = folder / "tree", folder / "baseline", folder / "perf.data"

    def outcome(self, by_hand: bool) -> Outcome:
        found = None
        try:
            expected = self.prepare()
            verified = self.lay_out_by_hand() if by_hand else self.optimize()
            actual = self.run_cold_inputs(self.tree)
            errors = [finished.stderr for name, finished in actual if name == "app"]
            found = gather(self.baseline / "app", self.tree / "app", verified.stdout + verified.stderr, errors)
            for (_, want), (_, got) in zip(expected, actual, strict=True):
                if detail := difference(want, got):
                    raise Stop(Verdict.WRONG, f"{got.command}: {detail}")
        except Stop as stop:
            return Outcome(self.seed, self.toolchain, self.settings, stop.verdict, stop.detail, found)
        return Outcome(self.seed, self.toolchain, self.settings, Verdict.SAME, "", found)

    def run(self, command: Sequence[str | Path], folder: Path, cpu_seconds: int = 120) -> Finished:
        variables = dict(QEMU_VARIABLES[self.toolchain.target])
        if command[0] == self.hotblocks:
            # What hotblocks remembers of this tree must neither outlive it nor reach another run.
            variables["XDG_CACHE_HOME"] = str(self.folder / "cache")
        finished = run(command, folder, variables, cpu_seconds)
        with (self.folder / "log").open("a", encoding="utf-8") as log:
            log.write(f"\n# in {folder.name}\n{finished.transcript()}")
        return finished

    def step(self, command: Sequence[str | Path], otherwise: Verdict) -> Finished:
        finished = self.run(command, self.tree)
        if finished.status != 0:
            raise Stop(otherwise, reason(finished))
        return finished

    def write_sources(self) -> None:
        self.tree.mkdir(parents=True)
        files = self.program.files | {"Makefile": build.makefile(self.program, self.settings, self.toolchain)}
        for name, text in files.items():
            (self.tree / name).write_text(text, encoding="utf-8")

    def flags(self, *more: str) -> dict[str, list[str]]:
        command = ["flags", "--json", "--llvm-version", str(self.toolchain.version), *more]
        command += ["--linker", self.settings.linker, "--lto", self.settings.lto]
        flags: dict[str, list[str]] = json.loads(self.step([self.hotblocks, *command], Verdict.LAYOUT_FAILED).stdout)
        return flags

    def make(self, flag_sets: list[dict[str, list[str]]], otherwise: Verdict) -> None:
        compiling, linking = (
            shlex.join(dict.fromkeys(flag for flags in flag_sets for flag in flags[step]))
            for step in ("compile", "link")
        )
        self.step(["make", f"MORE_CFLAGS={compiling}", f"MORE_LDFLAGS={linking}"], otherwise)

    def prepare(self) -> list[tuple[str, Finished]]:
        """Builds and records the baseline, leaves clean sources in `tree`, and returns the expected runs.

        The address map changes no code, so the profiled build serves as the baseline too. It is built at the path
        of the later builds, because debug info holds the path, and the build id depends on that.
        """
        self.write_sources()
        self.make([self.flags()], Verdict.NO_BASELINE)
        self.tree.rename(self.baseline)
        self.write_sources()
        record = [sys.executable, "-E", str(BRANCHTRACE), "--perf-data", str(self.recording), "--period", str(PERIOD)]
        training = self.run([*record, "./app", *self.program.training], self.baseline)
        expected = self.run_cold_inputs(self.baseline)
        for finished in (training, *(finished for _, finished in expected)):
            if "\nend " not in finished.stdout or finished.status not in range(100):
                raise Stop(Verdict.NO_BASELINE, f"{finished.command}: {finished.ending()}")
        if not self.recording.exists():
            raise Stop(Verdict.NO_BASELINE, reason(training))
        return expected

    def run_cold_inputs(self, folder: Path) -> list[tuple[str, Finished]]:
        names = ["app", "sibling"] if self.program.sibling else ["app"]
        return [
            (name, self.run([*self.toolchain.emulator(), f"./{name}", *arguments], folder, RUN_CPU_SECONDS))
            for name in names
            for arguments in self.program.cold_inputs
        ]

    def verify_command(self, stem: str) -> list[str | Path]:
        files = ["--clusters", f"{stem}.clusters", "--order", f"{stem}.order"]
        return [self.hotblocks, "verify", *self.settings.binaries(), *files]

    def optimize(self) -> Finished:
        command: list[str | Path] = [self.hotblocks, "optimize", "--build", "make", "--recording", self.recording]
        for name in self.settings.binaries():
            command += ["--binary", name, "--profiled-binary", self.baseline / name]
        self.step(command, Verdict.OPTIMIZE_FAILED)
        # Only for its count of clones: `optimize` has judged the result already.
        return self.run(self.verify_command("hotblocks-layout/layout"), self.tree)

    def lay_out_by_hand(self) -> Finished:
        files = ["--clusters", "layout.clusters", "--order", "layout.order"]
        command: list[str | Path] = [self.hotblocks, "layout", self.baseline / "app", self.recording, *files]
        if self.settings.library:
            command += ["--binary", self.baseline / build.LIBRARY, "--combine"]
        stats = self.step([*command, "--linker", self.settings.linker, "--stats", "-"], Verdict.LAYOUT_FAILED)
        packs = json.loads(stats.stdout)["outputs"][0].get("pack_functions", False)
        # The map lets `verify` see blocks. Clang 16 cannot write one and take a layout at once.
        mapping = [self.flags()] if self.toolchain.version >= 19 else []
        self.make([*mapping, self.flags(*files, *["--pack-functions"] * packs)], Verdict.REBUILD_FAILED)
        return self.step(self.verify_command("layout"), Verdict.REFUSED)
