"""pytest's options and the fixture."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import pytest

from pytest_verbsim.runner import Verbsim


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("verbsim")
    group.addoption("--verbsim-command", metavar="PATH", help="the verbsim command to use")
    group.addoption(
        "--verbsim-device", metavar="SPEC", action="append", default=[],
        help="the adapter for tests that name none; repeatable (default: roce)",
    )


def _find_command(chosen: str | None) -> str:
    # An installed tree has this package in PREFIX/share/verbsim/python.
    folder = Path(__file__).resolve().parents[1]
    if chosen is None and folder.match("share/verbsim/python"):
        chosen = str(folder.parents[2] / "bin" / "verbsim")
    command = shutil.which(chosen or "verbsim")
    if command is None:
        pytest.fail(
            f"cannot find the command '{chosen or 'verbsim'}': install verbsim and put it on PATH, "
            "or pass --verbsim-command=PATH",
            pytrace=False,
        )
    return os.path.abspath(command)


@pytest.fixture
def verbsim(pytestconfig: pytest.Config, tmp_path: Path) -> Iterator[Verbsim]:
    """Runs programs on software RDMA adapters, and ends those that outlast the test."""
    with ExitStack() as cleanup:
        yield Verbsim(
            command=_find_command(pytestconfig.getoption("verbsim_command")),
            directory=tmp_path,
            cleanup=cleanup,
            devices=tuple(pytestconfig.getoption("verbsim_device")),
        )
