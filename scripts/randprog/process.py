"""Runs commands, each with a time limit."""

import contextlib
import os
import resource
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

# A `make` or a build environment around this command must not change what a seed builds.
HIDDEN = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CCC_OVERRIDE_OPTIONS")
WALL_SECONDS = 300


@dataclass(frozen=True)
class Finished:
    command: str
    status: int | None  # None if it ran out of time, and negative for a signal.
    stdout: str
    stderr: str

    def ending(self) -> str:
        if self.status is None:
            return "no end in time"
        if self.status == -signal.SIGKILL:
            return "killed, most likely at its CPU limit"
        return f"status {self.status}" if self.status >= 0 else f"signal {-self.status}"

    def transcript(self) -> str:
        return f"$ {self.command}\n{self.stdout}{self.stderr}[{self.ending()}]\n"


def run(
    command: Sequence[str | Path], folder: Path, variables: Mapping[str, str] | None = None, cpu_seconds: int = 120
) -> Finished:
    words = [str(word) for word in command]
    environment = {name: value for name, value in os.environ.items() if name not in HIDDEN} | dict(variables or {})
    with subprocess.Popen(
        words,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        process_group=0,
    ) as process:
        # A limit on CPU time ends an endless loop soon, and does not depend on how busy the machine is.
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(process.pid, resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
        try:
            stdout, stderr = process.communicate(timeout=WALL_SECONDS)
        except subprocess.TimeoutExpired:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            return Finished(shlex.join(words), None, *process.communicate())
    return Finished(shlex.join(words), process.returncode, stdout, stderr)
