"""Runs and measures commands, and caches what they make."""

import hashlib
import os
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

SCRIPTS = Path(__file__).resolve().parent.parent

Command = Sequence[str | Path]


class Failure(Exception):
    """A step that the benchmark cannot go on without."""


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(
    *command: str | Path, environment: Mapping[str, str] | None = None, descriptors: Sequence[int] = ()
) -> subprocess.CompletedProcess[bytes]:
    # Files, not pipes: a reader that wakes for each write would disturb the command being timed.
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        status = subprocess.call(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env={**os.environ, **(environment or {})},
            pass_fds=descriptors,
        )
        output.seek(0)
        errors.seek(0)
        result = subprocess.CompletedProcess(command, status, output.read(), errors.read())
    if status:
        last_words = (result.stderr or result.stdout)[-2000:].decode(errors="replace")
        raise Failure(f"exit status {status} from {shlex.join(map(str, command))}\n{last_words}")
    return result


def digest(*parts: Path | bytes | str) -> str:
    """A short hash, in which a path stands for the file's contents."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        else:
            total.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return total.hexdigest()[:16]


@dataclass(frozen=True)
class Usage:
    wall: float
    cpu: float
    peak_bytes: float

    @classmethod
    def median(cls, runs: Sequence[Self]) -> Self:
        return cls(*map(statistics.median, zip(*((r.wall, r.cpu, r.peak_bytes) for r in runs), strict=True)))

    def __str__(self) -> str:
        time = f"{self.wall * 1000:.1f} ms" if self.wall < 1 else f"{self.wall:.2f} s"
        return f"{time}, {self.peak_bytes / 2**20:,.1f} MiB"


class Runner:
    """The results folder, and a scratch folder inside it for one run of the benchmark."""

    def __init__(self, results: Path, scratch: Path) -> None:
        self.results, self.scratch = results, scratch
        # postgres runs as another user, who may be shut out of the checkout.
        self.tracer = Path(shutil.copytree(SCRIPTS / "branchtrace", scratch / "branchtrace")) / "branchtrace"
        self.meter = scratch / "measure"
        run("cc", "-O2", SCRIPTS / "bench/measure.c", "-o", self.meter)

    @classmethod
    @contextmanager
    def inside(cls, results: Path) -> Iterator[Self]:
        results.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=results, prefix="scratch-") as scratch:
            Path(scratch).chmod(0o755)
            yield cls(results, Path(scratch))

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """An empty folder for unfinished files, in which postgres too may write."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            Path(folder).chmod(0o1777)
            yield Path(folder)

    def cached(self, folder: Path, make: Callable[[Path], object]) -> Path:
        """Has `make` fill `folder` unless it exists. An interrupted step leaves nothing behind."""
        if not folder.exists():
            progress(f"making {folder}")
            with self.draft() as draft:
                make(draft)
                draft.chmod(0o755)
                folder.parent.mkdir(parents=True, exist_ok=True)
                try:
                    draft.rename(folder)
                except OSError:
                    if not folder.exists():  # otherwise another run got there first
                        raise
        return folder

    def measure(self, command: Command, wrapper: Command = (), core: int = -1) -> tuple[Usage, bytes]:
        """What `command` alone used, however much its `wrapper` does, and what it printed."""
        with tempfile.TemporaryFile() as report:
            descriptor = report.fileno()
            result = run(*wrapper, self.meter, str(descriptor), str(core), *command, descriptors=[descriptor])
            report.seek(0)
            return Usage(*map(float, report.read().split())), result.stdout

    def race(self, entrants: Sequence[tuple[Command, int]], rounds: int) -> list[Usage]:
        """The median usage of each command. They take turns, each running its number of times a round."""
        runs: list[list[Usage]] = [[] for _ in entrants]
        for _ in range(rounds):
            for (command, repeats), usages in zip(entrants, runs, strict=True):
                usages += (self.measure(command)[0] for _ in range(repeats))
        return [Usage.median(usages) for usages in runs]
