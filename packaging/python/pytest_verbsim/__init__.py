"""A pytest plugin whose `verbsim` fixture runs programs on software RDMA adapters.

docs/ci.md describes it.
"""

from pytest_verbsim.job import Job, Result
from pytest_verbsim.plugin import pytest_addoption, verbsim
from pytest_verbsim.runner import Verbsim

__all__ = ["Job", "Result", "Verbsim", "pytest_addoption", "verbsim"]
