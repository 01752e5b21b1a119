"""What --profile costs the target and the collector at 99 Hz. Needs root.

At 99 Hz the target's cost is below the noise of a run. So the same work runs without a profile and
at HIGH_HZ, in turn; the extra time on a CPU, divided by the samples taken, is the cost of one.
Arguments choose among: target, collector, fleet.
"""
import json
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
POLYSTAT = os.environ.get("POLYSTAT", str(ROOT / "build/polystat-bpf"))
POLY = shutil.which(os.environ.get("POLY", "poly")) or "poly"
COMPILE = (ROOT / "tests/workloads/compile.sml").read_text().rsplit("val () =", 1)[0]
HZ, HIGH_HZ, PAIRS, FLEET = 99, 9999, 21, 200
FIB = "fun fib n = if n < 2 then n else fib (n - 1) + fib (n - 2);"
WORK = {
    "shallow stack": FIB + "fib 40;",
    "compiler": COMPILE + "val () = compile 10;",
    "deepest stack": FIB + """fun deep [] = fib 40 | deep (x :: rest) = deep rest + !x;
                              deep (List.tabulate (5000, ref));""",
}
FOREVER = COMPILE + """fun again () = let val input = TextIO.openString source in PolyML.compiler
    (fn () => TextIO.input1 input, [PolyML.Compiler.CPOutStream ignore]) () end;
    fun loop rest : unit =
      (again (); OS.Process.sleep (Time.fromSeconds rest); loop rest);"""


def script(directory: Path, text: str) -> list[str]:
    (directory / "work.sml").write_text(text)
    return [POLY, "--gcthreads", "1", "--script", str(directory / "work.sml")]


def run(directory: Path, command: list[str], *options: str) -> tuple[int, int]:
    """Nanoseconds that the command was on a CPU, interrupts included, and its samples."""
    path = directory / "run.jsonl"
    subprocess.run([POLYSTAT, "--format", "none", "-o", str(path), *options, "--", *command],
                   check=True, stdout=subprocess.DEVNULL)
    records = [json.loads(line) for line in path.read_text().splitlines()]
    profiles = [r for r in records if r["type"] == "profile" and r["kind"] == "cpu"]
    return (sum(r["running_ns"] for r in records if r["type"] == "summary"),
            sum(r["lost_samples"] + sum(s["count"] for s in r.get("stacks", [])) for r in profiles))


def target(directory: Path) -> bool:
    shares = []
    for name, text in WORK.items():
        command, costs = script(directory, text), []
        for _ in range(PAIRS):
            plain, _ = run(directory, command)
            profiled, samples = run(directory, command, "--profile-hz", str(HIGH_HZ))
            costs.append((profiled - plain) / samples)
        cost = statistics.median(costs)
        shares.append(cost * HZ / 1e9)
        print(f"target, {name}: {cost / 1e3:.1f} us a sample ({min(costs) / 1e3:.1f} to "
              f"{max(costs) / 1e3:.1f}), {shares[-1]:.2%} at {HZ} Hz")
    return max(shares) < 0.005


def watch(name: str, directory: Path, command: list[str], settle: float) -> tuple[float, float]:
    """The collector's share of a core once it has settled, and its peak megabytes."""
    process = subprocess.Popen(
        [POLYSTAT, "--format", "none", "--profile", "-o", str(directory / "run.jsonl"), "--",
         *command], start_new_session=True)
    proc = Path(f"/proc/{process.pid}")
    try:
        time.sleep(settle)
        began, before = time.monotonic(), int((proc / "schedstat").read_text().split()[0])
        time.sleep(10)
        used = int((proc / "schedstat").read_text().split()[0]) - before
        share = used / 1e9 / (time.monotonic() - began)
        peak = int((proc / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    print(f"collector, {name}: {share:.2%} of a core, {peak:.1f} MB")
    return share, peak


def collector(directory: Path) -> bool:
    share, peak = watch("one compiler", directory, script(directory, FOREVER + "loop 0;"), 2)
    return share < 0.02 and peak < 40


def fleet(directory: Path) -> bool:
    start = f'for i in $(seq {FLEET}); do "$@" & sleep 0.1; done; wait'
    command = ["sh", "-c", start, "sh", *script(directory, FOREVER + "loop 20;")]
    return watch(f"{FLEET} compilers", directory, command, FLEET * 0.15)[1] < 40


def main() -> int:
    parts = {"target": target, "collector": collector, "fleet": fleet}
    os.environ.pop("SUDO_UID", None)  # or the commands could not reach our temporary directory
    with tempfile.TemporaryDirectory() as directory:
        return 0 if all([parts[name](Path(directory)) for name in sys.argv[1:] or parts]) else 1


if __name__ == "__main__":
    sys.exit(main())
