"""Findings and explanations: from real workloads, and from recordings where a test cannot
count on swap or on a memory cgroup of its own."""
import os
import shutil
import subprocess

import pytest

from recordings import MIB, MS, S, Process, findings, recording, report, stamp, usage
from support import POLY, read_records, record, workload


def output_of(*command):
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stdout


@pytest.fixture
def trace(bpf, tmp_path):
    def run(command, *options):
        record(tmp_path / "run.jsonl", command, *options)
        return tmp_path / "run.jsonl"

    return run


def test_healthy_run_has_no_finding(trace):
    result = report(trace(workload("callchain")))
    assert result["findings"] == [] and result["verdict"].endswith("No findings.")


def test_minheap_advice_cuts_gc_time(trace):
    before = report(trace(workload("churn")))
    (flag,) = [row["flag"] for row in before["findings"] if row["id"] == "small_heap"]
    after = report(trace(workload("churn", *flag.split())))
    assert flag.startswith("--minheap ")
    # CPU time, which other load on the machine disturbs least.
    assert after["time"]["gc_cpu_ns"] < before["time"]["gc_cpu_ns"] * 2 / 3
    assert "small_heap" not in [row["id"] for row in after["findings"]]


def test_heap_limit(trace):
    found = findings(trace(workload("leak", "--maxheap", "64M")))
    assert list(found)[0] == "near_max_heap" and "small_heap" not in found
    assert "ran out of store" in found["near_max_heap"]["evidence"]
    assert found["near_max_heap"]["flag"] in ("--maxheap 128M", "--maxheap 192M")


def test_growing_live_data(trace):
    assert "growing_live_data" in findings(trace(workload("growth")))


def test_futile_sharing(trace):
    # With room for little else, the runtime runs its sharing pass over data that has no repeats.
    enable = ["--enablegcsharing"] if "--enablegcsharing" in output_of(POLY, "--help") else []
    path = trace(workload("leak", "--minheap", "48M", "--maxheap", "64M", *enable))
    rows = report(path, "--limit", "0", view="pauses")["pauses"]
    at_ns = next(row["start_ns"] for row in rows if row["longest_phase"] == "sharing")
    found = findings(path, "--from", f"{at_ns}ns", "--to", f"{at_ns + 1}ns")
    assert "--minheap" in found["futile_sharing"]["flag"]


def test_straggler_is_named(trace):
    path = trace(workload("straggler"))
    busiest = report(path, view="threads")["threads"][0]
    assert f"Thread {busiest['tid']} was the last" in findings(path)["stragglers"]["evidence"]
    assert any(f"for thread {busiest['tid']} to stop" in row["explanation"]
               for row in report(path, view="pauses")["pauses"])


def test_busy_loop_on_the_same_cpu_is_named(trace, tmp_path):
    pinned = "setsid", "-w", "nice", "-n", "-15", "taskset", "-c", max(os.sched_getaffinity(0))
    shutil.copy("/bin/sh", tmp_path / "busy-loop")
    # The two share a session with a high priority, so other load gets little of that CPU.
    script = ('echo -15 > /proc/self/autogroup; cd "$0"; '
              './busy-loop -c "while :; do :; done" & echo $! > pid; "$@"; kill $!')
    path = trace([*pinned, "sh", "-c", script, tmp_path, *workload("churn", "--gcthreads", "2")])
    result = report(path, "--limit", "0", view="pauses")
    assert max(result["reasons"], key=lambda row: row["total_ns"])["reason"] == "starved"
    culprit = f"by busy-loop (pid {int((tmp_path / 'pid').read_text())})"
    assert any(culprit in row["explanation"] for row in result["pauses"])
    found = findings(path)
    assert found["too_many_gc_threads"]["flag"] == "--gcthreads 1" and "starved" in found


def test_throttled_pause_blames_the_cgroup(trace, throttled_cgroup):
    enter = f'echo $$ > {throttled_cgroup}/cgroup.procs; exec "$@"'
    path = trace(["sh", "-c", enter, "sh", *workload("stops")])
    assert any(row["reason"] == "throttled" and "cgroup was throttled" in row["explanation"]
               for row in report(path, view="pauses")["pauses"])


def test_while_counter_measures_only_the_marked_part(trace):
    path = trace(workload("marked"), "-i", "1h")
    result = report(path, "--while-counter", "0")
    cell_bytes = {8: 24, 4: 16}[read_records(path).one("process")["runtime"]["word_bytes"]]
    assert [row["count"] for row in result["pauses"] if row["cause"] == "explicit"] == [3]
    assert result["memory"]["allocated_bytes"] == pytest.approx(2e6 * cell_bytes, rel=0.02)


def test_event_log_and_phases_of_a_real_run(trace):
    path = trace(workload("stops"), "--events")
    log = report(path, view="events")["events"]
    names = [row["event"] for row in log]
    assert names[:2] == ["process_found", "heap_created"] and names[-1] == "process_ended"
    first = next(i for i, row in enumerate(log) if row["detail"] == "explicit")
    pause = log[first:names.index("world_resumed", first) + 1]
    assert list(dict.fromkeys(row["event"] for row in pause)) == [
        "stop_requested", "thread_stopped", "world_stopped", "major_started", "mark", "root_scan",
        "weak_references", "copy", "update", "major_complete", "world_resumed"]
    assert all(row["tid"] and row["thread_cpu_ns"] for row in pause)
    totals, time = report(path, view="phases")["totals"], report(path)["time"]
    assert (totals["time_mu_ns"], totals["time_gc_ns"]) == (time["mutator_ns"], time["gc_ns"])
    assert totals["cpu_mu_ns"] + totals["cpu_gc_ns"] == time["running_ns"]


def majors(live_mib, pause_fields=(), **fields):
    """Ten seconds with a short major collection in each."""
    process = Process(**fields)
    for second, live in enumerate(live_mib):
        process.pause(second * S + 500 * MS, 90 * MS, "major", used_after_bytes=live * MIB,
                      heap_after_bytes=2000 * MIB, **dict(pause_fields))
    return process


@pytest.mark.parametrize("live, rss, flag", [
    (300, 980, "--maxheap 800M"), (800, 850, "--maxheap 1536M"), (300, 700, None)])
def test_cgroup_memory_limit(live, rss, flag):
    process = majors([live] * 10, memory_limit_bytes=1000 * MIB, rss_bytes=rss * MIB)
    found = findings(recording(process.records(10 * S)))
    assert {name: row["flag"] for name, row in found.items()} == (
        {"near_memory_limit": flag} if flag else {})


def test_paging_but_not_a_cold_start():
    process = majors([200] * 10, rss_bytes=1000 * MIB)
    records = process.records(10 * S, major_faults=50000, uninterruptible_ns=4 * S)
    found = findings(recording(records))
    assert list(found) == ["paging"] and found["paging"]["flag"] == "--maxheap 768M"
    assert not findings(recording(process.records(10 * S, major_faults=300, uninterruptible_ns=S)))


@pytest.mark.parametrize("live, grows", [
    (range(100, 1100, 100), True), ([100, 300, 600, 900] + [910] * 6, False),
    ([100, 900] * 5, False), (range(1, 11), False)])
def test_only_lasting_growth_is_a_finding(live, grows):
    assert list(findings(recording(majors(live).records(10 * S)))) == ["growing_live_data"] * grows


@pytest.mark.parametrize("shared, futile", [(1, True), (300, False)])
def test_only_futile_sharing_is_a_finding(shared, futile):
    process = majors([500] * 10, {"phases": {"sharing_ns": 80 * MS}, "shared_bytes": shared * MIB})
    assert list(findings(recording(process.records(10 * S)))) == ["futile_sharing"] * futile


def test_quota_counts_as_a_limit_on_cpus():
    fields = {"gc": usage(20 * MS, runqueue_wait_ns=700 * MS), "throttled_ns": 600 * MS}
    process = majors([100] * 5, fields, gc_threads=8, cpu_limit_percent=150)
    for tenth in range(50, 70):
        process.pause(tenth * 100 * MS, 90 * MS, cause="explicit", **fields)
    found = findings(recording(process.records(10 * S)))
    assert found["too_many_gc_threads"]["flag"] == "--gcthreads 2"
    assert "throttled" in found["starved"]["evidence"]


def test_one_finding_speaks_for_many_processes():
    processes = [Process(pid) for pid in (1, 2, 3)]
    for process in processes:
        for tenth in range(20):
            process.pause(tenth * 100 * MS, (20 + process.pid % 3) * MS)
    (finding,) = findings(recording(*(process.records(2 * S) for process in processes))).values()
    assert (finding["id"], finding["pid"], finding["process_count"]) == ("small_heap", 2, 3)
    assert not findings(recording(processes[0].records(2 * S), Process(4).records(300 * S)))


@pytest.mark.parametrize("known, took", [({"gc_ns": 2 * S}, "took 2.00s"),
                                         ({"gc_cpu_ns": 4 * S}, "took at least 2.00s")])
def test_small_heap_shows_without_bpf(known, took):
    summary = stamp("summary", 4 * S, pid=100, observed_ns=4 * S, minor_count=60,
                    peak_heap_bytes=128 * MIB, **known)
    found = findings(recording([Process(sources={"gc": False}).record, summary]))
    assert found["small_heap"]["flag"] == "--minheap 512M"
    assert took in found["small_heap"]["evidence"]
