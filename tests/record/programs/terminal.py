"""Types a command that runs `listener` into an interactive shell, and then Ctrl-Z, `fg` and Ctrl-C."""

import os
import pty
import shlex
import signal
import sys

shell, terminal = pty.fork()
if shell == 0:
    os.execvp("env", ["env", "--default-signal", "PS1=prompt>", "HISTFILE=", "bash", "--norc", "--noediting", "-i"])


def type_and_expect(keys: str, *replies: str) -> None:
    os.write(terminal, keys.encode())
    seen = ""
    for reply in replies:
        while reply not in seen:
            text = os.read(terminal, 4096).decode()
            print(text, end="", file=sys.stderr, flush=True)
            seen += text
        seen = seen.partition(reply)[2]


signal.alarm(120)
type_and_expect("", "prompt>")
type_and_expect(shlex.join(sys.argv[1:]) + "\n", "ready")
type_and_expect("\x1a", "tidying up", "Stopped", "prompt>")
type_and_expect("fg\n", "Continued")
type_and_expect("\x03", "hotblocks: wrote", "prompt>")
type_and_expect("echo status $?\n", "status 130")
