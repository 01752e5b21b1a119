"""A waiting target, the tools that can watch it, and what the kernel says that they cost."""
import contextlib
import ctypes
import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Iterator, NamedTuple

ROOT = Path(__file__).resolve().parents[2]
POLYSTAT = os.environ.get("POLYSTAT", str(ROOT / "build/polystat-bpf"))
POLY = shutil.which(os.environ.get("POLY", "poly")) or "poly"

# It waits before and after its work, so that attaching, detaching and exiting are not timed.
WAITING = """fun halt () = (print "halted\\n"; ignore (TextIO.inputLine TextIO.stdIn));
val () = (OS.Process.atExit halt; halt (); use "{}");"""
# Isabelle's monitor reads the statistics twice a second.
POLLER = """val () = (print "attached\\n"; while true do
    (ignore (PolyML.Statistics.getRemoteStats {});
     OS.Process.sleep (Time.fromMilliseconds 500)));"""


def read_until(process: subprocess.Popen[str], word: str) -> None:
    assert process.stdout
    if not any(word in line for line in process.stdout):
        raise RuntimeError(f"{process.args!r} ended without printing {word}")


@contextlib.contextmanager
def started(argv: list[str], word: str, stop: int) -> Iterator[subprocess.Popen[str]]:
    """Runs a command, from when it has printed `word`."""
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.STDOUT, text=True) as process:
        try:
            read_until(process, word)
            yield process
        finally:
            process.send_signal(stop)
            process.communicate()


def ml_command(source: str, *options: str) -> list[str]:
    return [POLY, "--exportstats", *options, "-q", "--error-exit", "--eval", source]


@contextlib.contextmanager
def target(workload: str) -> Iterator[subprocess.Popen[str]]:
    """`workload` is a name, then options for the runtime."""
    name, *options = workload.split()
    source = WAITING.format(ROOT / f"tests/workloads/{name}.sml")
    with started(ml_command(source, *options), "halted", signal.SIGKILL) as process:
        yield process


def work(process: subprocess.Popen[str]) -> float:
    """Lets a target do its work, and returns the seconds that it took."""
    assert process.stdin
    began = time.monotonic()
    print(file=process.stdin, flush=True)
    read_until(process, "halted")
    return time.monotonic() - began


def bpftrace_command(pid: int) -> list[str]:
    mapped = re.search(r"/\S+/libpolyml\.so\S*", Path(f"/proc/{pid}/maps").read_text())
    script = (ROOT / "tests/bench/rival.bt").read_text()
    script = script.replace("RUNTIME", mapped[0] if mapped else POLY).replace("TARGET", str(pid))
    return ["bpftrace", "-e", script]


@contextlib.contextmanager
def observer(tool: str, pid: int, recording: Path) -> Iterator[int]:
    """Watches a process with a tool, and gives the tool's PID."""
    if tool == "none":
        yield 0
        return
    argv, word, stop = {
        "polystat-bpf": ([POLYSTAT, "-p", str(pid), "-o", str(recording)], str(pid), signal.SIGINT),
        "bpftrace": (bpftrace_command(pid), "attached", signal.SIGINT),
        "poller": (ml_command(POLLER.format(pid)), "attached", signal.SIGKILL),
    }[tool]
    with started([*argv], word, stop) as process:
        # bpftrace runs BEGIN before it attaches the rest, and then sleeps in epoll.
        while tool == "bpftrace" and "poll" not in Path(f"/proc/{process.pid}/wchan").read_text():
            time.sleep(0.01)
        yield process.pid


@contextlib.contextmanager
def empty_program(probe: str) -> Iterator[int]:
    """Attaches a program that does nothing, and gives the PID that holds it."""
    script = probe + ' {} interval:ms:100 { printf("attached\\n"); }'
    with started(["bpftrace", "-e", script], "attached", signal.SIGINT) as process:
        yield process.pid


@contextlib.contextmanager
def timing_bpf() -> Iterator[None]:
    """The kernel times BPF programs for as long as this descriptor is open."""
    descriptor = ctypes.CDLL("libbpf.so.1", use_errno=True).bpf_enable_stats(0)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot time BPF programs")
    try:
        yield
    finally:
        os.close(descriptor)


class Program(NamedTuple):
    name: str
    is_uprobe: bool
    runs: int
    ns: int


def programs(pid: int) -> list[Program]:
    """The BPF programs of a process, and how much each has run while the kernel timed them."""
    held = "".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    ids = set(map(int, re.findall(r"^prog_id:\s+(\d+)", held, re.MULTILINE)))
    return [Program(p.get("name", ""), p["type"] == "kprobe", p.get("run_cnt", 0),
                    p.get("run_time_ns", 0))
            for p in json.loads(subprocess.check_output(["bpftool", "-j", "prog"]))
            if p["id"] in ids]


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0])
               for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def memory_mb(pid: int, field: str) -> float:
    (kib,) = re.findall(field + r":\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kib) * 1024 / 1e6
