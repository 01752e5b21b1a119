"""What the agent costs with 20 to 200 mostly idle processes, and what it sends. Needs root.

Arguments go to `serve`. Everything runs in a PID namespace of its own. Each process wakes every
5 s to allocate about 1 MB, and the agent is scraped every 5 s, six times as often as is usual.
"""
import gzip
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
POLYSTAT = os.environ.get("POLYSTAT", str(ROOT / "build/polystat-bpf"))
SIZES = (0, 20, 100, 200)
SCRAPES, SCRAPE_INTERVAL_S = 4, 5
MB = 1e6
WORKLOAD = """
fun spin 0 = () | spin n = (ignore (List.tabulate (50, fn x => x)); spin (n - 1));
val () = (PolyML.fullGC (); print "ready\\n";
          while true do (OS.Process.sleep (Time.fromSeconds 5); spin 1000));
"""


def fetch(url: str) -> tuple[bytes, float]:
    """The compressed body, and the milliseconds that it took."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    began = time.monotonic()
    with opener.open(urllib.request.Request(url, headers={"Accept-Encoding": "gzip"})) as reply:
        return reply.read(), (time.monotonic() - began) * 1000


def cpu_s(pid: int) -> float:
    process_clock = ~pid << 3 | 2  # as clock_getcpuclockid() makes it
    return time.clock_gettime(process_clock)


def labelled_sum(paths: list[Path], label: str) -> int:
    return sum(int(number) for path in paths
               for number in re.findall(rf"^{label}:\s+(\d+)", path.read_text(), re.M))


def measure(pid: int, url: str, size: int) -> float:
    """Prints a row, and returns the agent's share of a core."""
    fetch(url + "metrics")
    began, began_cpu, times = time.monotonic(), cpu_s(pid), []
    for _ in range(SCRAPES):
        time.sleep(SCRAPE_INTERVAL_S)
        body, milliseconds = fetch(url + "metrics")
        times.append(milliseconds)
    share = (cpu_s(pid) - began_cpu) / (time.monotonic() - began)
    text = gzip.decompress(body).decode()
    if sum(map(int, re.findall(r"^polyml_processes\{.* (\d+)$", text, re.M))) != size:
        sys.exit(f"the agent does not follow {size} processes")
    resident = labelled_sum([Path(f"/proc/{pid}/status")], "VmRSS") * 1024
    print(f"{size:9} {share:8.3%} {resident / MB:7.1f} {statistics.median(times):10.1f}"
          f" {max(times):8.1f} {len(re.findall('^polyml', text, re.M)):7} {len(text):8}"
          f" {len(body):8}", flush=True)
    return share


def main(script: Path) -> None:
    script.write_text(WORKLOAD)
    agent = subprocess.Popen([POLYSTAT, "serve", "--listen", "127.0.0.1:0", *sys.argv[1:]],
                             stderr=subprocess.PIPE, text=True)
    assert agent.stderr
    line = agent.stderr.readline()
    if "serving on" not in line:
        sys.exit(line)
    url, shares = line.split()[-1], {}
    in_kernel = labelled_sum(list(Path(f"/proc/{agent.pid}/fdinfo").iterdir()), "memlock")

    print("processes  of core  RSS MB  scrape ms  slowest  series    bytes  gzipped")
    workloads: list[subprocess.Popen[bytes]] = []
    for size in SIZES:
        while len(workloads) < size:
            workloads.append(subprocess.Popen(
                [os.environ.get("POLY", "poly"), "--maxheap", "32M", "--script", str(script)],
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE))
            assert workloads[-1].stdout and workloads[-1].stdout.readline()
        shares[size] = measure(agent.pid, url, size)
    each = {size: (shares[size] - shares[0]) / size for size in SIZES[1:]}
    print("CPU time that a process adds, over that at 20 processes:",
          ", ".join(f"{each[size] / each[20]:.2f} at {size}" for size in SIZES[2:]))
    print(f"BPF maps and programs, in the kernel: {in_kernel / MB:.1f} MB")


if __name__ == "__main__":
    if os.getpid() != 1:  # when process 1 ends, so does all that it started
        os.execvp("unshare", ["unshare", "--pid", "--kill-child", "--mount-proc", sys.executable,
                              *sys.argv])
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory, "idle.sml"))
