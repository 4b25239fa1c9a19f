"""Turns a test's settings into `verbsim run` and `verbsim pair` commands."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Union

from pytest_verbsim.job import Job, Result

Word = Union[str, "os.PathLike[str]"]
Command = Union[Word, Sequence[Word]]


def _words(value: Command) -> tuple[str, ...]:
    """A single string or path is one word. It is never split."""
    if isinstance(value, (str, os.PathLike)):
        return (os.fspath(value),)
    return tuple(os.fspath(word) for word in value)


@dataclass(frozen=True)
class Verbsim:
    """Settings for runs. Each run that is started from them has a fabric of its own."""

    command: str
    directory: Path
    cleanup: ExitStack
    devices: tuple[str, ...] = ()
    hosts: int | None = None
    faults: tuple[str, ...] = ()
    seed: int | None = None
    check: bool = False
    require_traffic: bool = False
    options: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    timeout_s: float = 60

    def using(
        self,
        *,
        device: str | Sequence[str] | None = None,
        hosts: int | None = None,
        faults: str | Sequence[str] | None = None,
        seed: int | None = None,
        check: bool | None = None,
        require_traffic: bool | None = None,
        options: Sequence[Word] | None = None,
        env: Mapping[str, str] | None = None,
        timeout_s: float | None = None,
    ) -> Verbsim:
        """Returns a copy in which these settings are replaced."""
        return replace(
            self,
            devices=self.devices if device is None else _words(device),
            hosts=self.hosts if hosts is None else hosts,
            faults=self.faults if faults is None else _words(faults),
            seed=self.seed if seed is None else seed,
            check=self.check if check is None else check,
            require_traffic=self.require_traffic if require_traffic is None else require_traffic,
            options=self.options if options is None else _words(options),
            env=self.env if env is None else dict(env),
            timeout_s=self.timeout_s if timeout_s is None else timeout_s,
        )

    def run(self, program: Command, *, status: int | None = 0) -> Result:
        """Runs a program. The test fails unless it exits with `status`, or that is None."""
        __tracebackhide__ = True
        return self.start(program).wait(status=status)

    def pair(
        self, server: Command, client: Command | None = None, *, status: int | None = 0
    ) -> Result:
        """Runs a server on host0 and, once that listens, a client on host1."""
        __tracebackhide__ = True
        return self.start_pair(server, client).wait(status=status)

    def start(self, program: Command) -> Job:
        """As run(), but in the background."""
        return self._start("run", _words(program))

    def start_pair(self, server: Command, client: Command | None = None) -> Job:
        """As pair(), but in the background."""
        client_words = () if client is None else ("--", *_words(client))
        return self._start("pair", _words(server) + client_words)

    def _flags(self) -> list[str]:
        flags = []
        for spec in self.devices:
            flags += ["--device", spec]
        for spec in self.faults:
            flags += ["--fault", spec]
        if self.hosts is not None:
            flags += ["--hosts", str(self.hosts)]
        if self.seed is not None:
            flags += ["--seed", str(self.seed)]
        if self.check:
            flags.append("--check")
        if self.require_traffic:
            flags.append("--require-traffic")
        return [*flags, *self.options]

    def _start(self, subcommand: str, programs: Sequence[str]) -> Job:
        job = Job(
            [self.command, subcommand, *self._flags()],
            programs,
            directory=Path(tempfile.mkdtemp(prefix="verbsim-", dir=self.directory)),
            env={**os.environ, **self.env},
            timeout_s=self.timeout_s,
        )
        self.cleanup.callback(job.stop)
        return job
