"""Fixtures for the tests that run the built program."""
import os
import signal
import subprocess

import pytest

from support import bpf_problem


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"a skipped test is a failure in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def bpf():
    """For tests that need to load BPF programs."""
    problem = bpf_problem()
    if problem:
        pytest.skip(problem)


@pytest.fixture
def spawn():
    """Starts a process, which dies with all its children when the test ends."""
    started = []

    def start(*argv, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "text": True, **options}
        started.append(subprocess.Popen(list(map(str, argv)), start_new_session=True, **options))
        return started[-1]

    yield start
    for process in started:
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        process.wait()
