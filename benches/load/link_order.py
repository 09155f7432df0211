"""Writes link-order.txt: the functions that a hook and a daemon run, as callgrind sees them."""

import os
import re
import subprocess
from pathlib import Path

from gate import ADMIN, Gate, binary
from harness import Bench, wrk

ROOT = Path(__file__).parents[2]
HEAD = "# Written by benches/link-order. build.rs has the linker put these functions side by side.\n"


def callgrind(output: Path) -> list[str]:
    plain_names = ["--demangle=no", "--compress-strings=no", "--separate-recs=1"]
    return ["valgrind", "--quiet", "--tool=callgrind", *plain_names, f"--callgrind-out-file={output}"]


def functions_in(profile: Path) -> set[str]:
    return set(re.findall(r"^fn=(.+)", profile.read_text(), re.MULTILINE))


def pattern_of(symbol: str) -> str:
    """Without the hashes, which change with the compiler and its options."""
    return re.sub(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9A-Za-z]{9,11}(?=_)", "*", symbol)


def run_hook(bench: Bench, profile: Path) -> None:
    payload = (ROOT / "tests/data/hooks/claude-PreToolUse.json").read_bytes()
    command = [*callgrind(profile), binary(), "hook", "claude", "--on-ask", "auto", "--wait", "300s"]
    if subprocess.check_output(command, input=payload, env={"HOME": str(bench.folder), "PATH": os.environ["PATH"]}):
        raise RuntimeError("the hook did not allow the call")


def run(bench: Bench) -> None:
    hook, daemon = bench.folder / "hook", bench.folder / "daemon"
    gate = Gate.start(bench, 100, callgrind(daemon))
    works = [gate.work(bench), gate.work(bench, "/v1/explain")]
    dump = ["callgrind_control", "--dump", str(gate.daemon.child.pid)]

    gate.daemon.call("POST", "/v1/servers", {"name": "fs"}, ADMIN)
    run_hook(bench, hook)
    # Long enough for the record to be summarised.
    wrk(works[0], 64, 30)
    works[0].catch_up()
    for path in ("/readyz", "/metrics"):
        gate.daemon.call("GET", path)
    subprocess.check_output(dump, stderr=subprocess.STDOUT)
    for work in works:
        wrk(work, 64, 2)
    subprocess.check_output(dump, stderr=subprocess.STDOUT)

    own = set(subprocess.check_output(["nm", "--defined-only", "--just-symbols", binary()], text=True).split())
    groups = {"A hook": hook, "A request": daemon.with_suffix(".2"), "The rest of a daemon": daemon.with_suffix(".1")}
    text, placed = HEAD, set[str]()
    for title, profile in groups.items():
        patterns = set(map(pattern_of, functions_in(profile) & own)) - placed
        if not patterns:
            raise RuntimeError(f"{binary()} has no symbols")
        text += f"\n# {title}\n" + "".join(f"{pattern}\n" for pattern in sorted(patterns))
        placed |= patterns
    (ROOT / "link-order.txt").write_text(text)
    print(f"link-order.txt has {len(placed)} names")
