"""One run of verbsim: while it is live, and what it leaves."""

from __future__ import annotations

import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import pytest

_POLL_INTERVAL_S = 0.02
_STOP_TIMEOUT_S = 5
_COMMAND_TIMEOUT_S = 30


def _read(path: Path) -> str:
    return path.read_text(errors="replace")


def _read_json(path: Path) -> dict[str, Any]:
    """A run that was refused or killed has written nothing."""
    try:
        return dict(json.loads(_read(path)))
    except (FileNotFoundError, json.JSONDecodeError):
        return {}


def _select(
    devices: Sequence[Mapping[str, Any]], host: str | None, device: str | None
) -> list[Mapping[str, int]]:
    return [
        entry["counters"] for entry in devices
        if host in (None, entry["host"]) and device in (None, entry["name"])
    ]


def _total(name: str, selected: Sequence[Mapping[str, int]]) -> int:
    values = [counters[name] for counters in selected if name in counters]
    if not values:
        raise KeyError(f"the adapters have no counter '{name}'")
    return sum(values)


@dataclass(frozen=True)
class Result:
    """A run that has ended. `devices` is from --stats, and `report` from --report."""

    status: int
    stdout: str
    stderr: str
    devices: Sequence[Mapping[str, Any]]
    report: Mapping[str, Any]

    def counter(self, name: str, *, host: str | None = None, device: str | None = None) -> int:
        """Sums a counter over the run's adapters, or over those with this host and name."""
        selected = _select(self.devices, host, device)
        if not selected:
            raise KeyError(f"the run had no adapter with host={host} and device={device}")
        return _total(name, selected)


class Job:
    """A run in the background. A wait that lasts longer than `timeout_s` fails the test."""

    def __init__(
        self,
        command: Sequence[str],
        programs: Sequence[str],
        *,
        directory: Path,
        env: Mapping[str, str],
        timeout_s: float,
    ) -> None:
        self.directory = directory
        self.fabric = f"{directory}/fabric/"
        self._verbsim = command[0]
        self._description = shlex.join([*command, "--", *programs])
        self._timeout_s = timeout_s
        files = ["--fabric", self.fabric, "--stats", f"{directory}/stats.json",
                 "--report", f"{directory}/report.json"]
        # Files and not pipes, so that the programs never wait for the test to read.
        with open(directory / "stdout", "ab") as stdout, open(directory / "stderr", "ab") as stderr:
            self._process = subprocess.Popen(
                [*command, *files, "--", *programs], env=env, stdin=subprocess.DEVNULL,
                stdout=stdout, stderr=stderr, start_new_session=True,
            )

    @property
    def stdout(self) -> str:
        return _read(self.directory / "stdout")

    @property
    def stderr(self) -> str:
        return _read(self.directory / "stderr")

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def fault(self, *specs: str, host: str | None = None) -> None:
        """Gives faults to every host or to one, and returns once they are in force."""
        __tracebackhide__ = True
        # A run that has only just started is not on its fabric yet.
        self._wait_until(
            lambda: self._ask("fault", "--list").returncode == 0,
            f"it could be given {' '.join(specs)}",
        )
        self._control("fault", *(() if host is None else ("--addr", host)), *specs)

    def counter(self, name: str, *, host: str | None = None, device: str | None = None) -> int:
        """As Result.counter(). In a live run, an adapter that no process has open counts as 0."""
        __tracebackhide__ = True
        hosts = json.loads(self._control("stats", "--json"))["hosts"]
        if not self.is_running:
            return self._result().counter(name, host=host, device=device)
        devices = [
            {**adapter, "host": entry["name"]} for entry in hosts for adapter in entry["adapters"]
        ]
        selected = _select(devices, host, device)
        return _total(name, selected) if selected else 0

    def wait_for_counter(
        self, name: str, at_least: int = 1, *, host: str | None = None, device: str | None = None
    ) -> None:
        __tracebackhide__ = True
        self._wait_until(
            lambda: self.counter(name, host=host, device=device) >= at_least,
            f"{name} reached {at_least}",
        )

    def wait_for_output(self, text: str) -> None:
        """Waits until standard output or standard error holds this text."""
        __tracebackhide__ = True
        self._wait_until(lambda: text in self.stdout or text in self.stderr, f"it printed {text!r}")

    def wait(self, *, status: int | None = 0) -> Result:
        """Waits for the end. The test fails unless the run exits with `status`, or that is None."""
        __tracebackhide__ = True
        self._wait_until(lambda: not self.is_running, "it ended")
        result = self._result()
        if status is not None and result.status != status:
            self._fail(f"exited with {result.status} instead of {status}")
        return result

    def stop(self) -> Result:
        """Ends the run with SIGTERM, or with SIGKILL if that does not work."""
        if self.is_running:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_STOP_TIMEOUT_S)
            # The program may ignore SIGTERM, or leave its children behind.
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return self._result()

    def _result(self) -> Result:
        status = self._process.wait()
        return Result(
            status=status if status >= 0 else 128 - status,
            stdout=self.stdout,
            stderr=self.stderr,
            devices=_read_json(self.directory / "stats.json").get("devices", []),
            report=_read_json(self.directory / "report.json"),
        )

    def _ask(self, subcommand: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [self._verbsim, subcommand, "--fabric", self.fabric, *arguments],
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_COMMAND_TIMEOUT_S,
        )

    def _control(self, subcommand: str, *arguments: str) -> str:
        __tracebackhide__ = True
        done = self._ask(subcommand, *arguments)
        if done.returncode != 0:
            self._fail(f"made `verbsim {subcommand}` fail: {done.stderr.strip()}")
        return done.stdout

    def _wait_until(self, condition: Callable[[], bool], event: str) -> None:
        __tracebackhide__ = True
        deadline = time.monotonic() + self._timeout_s
        while True:
            # Read first, so that what the run does just before it ends is still seen.
            was_running = self.is_running
            if condition():
                return
            if not was_running:
                self._fail(f"ended before {event}")
            if time.monotonic() > deadline:
                self.stop()
                self._fail(f"reached its time limit of {self._timeout_s:g} s before {event}")
            time.sleep(_POLL_INTERVAL_S)

    def _fail(self, what: str) -> NoReturn:
        __tracebackhide__ = True
        pytest.fail(
            f"the run {what}\n$ {self._description}\n"
            f"--- stdout\n{self.stdout}--- stderr\n{self.stderr}"
        )
