"""Usage: run_action.py DIRECTORY [INPUT=VALUE...]

Runs the shell steps of the composite action there as GitHub's runner does, and prints what ran and
the outputs. It knows only the expressions that action.yml uses. actions/cache counts as a hit if
its directory exists.
"""

from __future__ import annotations

import importlib
import os
import re
import subprocess
import sys
import tempfile
from typing import Any


def expand(text: str, values: dict[str, str]) -> str:
    return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: values[match[1]], text)


def holds(condition: str, values: dict[str, str]) -> bool:
    for term in condition.split(" && "):
        name, operator, literal = term.split()
        if (values[name] == literal.strip("'")) != {"==": True, "!=": False}[operator]:
            return False
    return True


def run_step(step: dict[str, Any], directory: str, values: dict[str, str]) -> dict[str, str]:
    if "uses" in step:
        assert step["uses"].startswith("actions/cache@")
        print("cache key", expand(step["with"]["key"], values))
        return {"cache-hit": "true" if os.path.isdir(expand(step["with"]["path"], values)) else ""}
    assert step["shell"] == "bash"
    env = {name: expand(value, values) for name, value in step.get("env", {}).items()}
    with tempfile.NamedTemporaryFile("r") as outputs:
        subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", expand(step["run"], values)],
            env={**os.environ, **env, "GITHUB_ACTION_PATH": directory,
                 "GITHUB_OUTPUT": outputs.name},
            check=True,
        )
        return dict(line.rstrip("\n").split("=", 1) for line in outputs)


def main(directory: str, *arguments: str) -> None:
    with open(f"{directory}/action.yml") as file:
        action = importlib.import_module("yaml").safe_load(file)  # Debian has no types for it
    given = dict(argument.split("=", 1) for argument in arguments)
    assert given.keys() <= action["inputs"].keys()
    values = {"runner.temp": os.environ["RUNNER_TEMP"]}
    for name, spec in action["inputs"].items():
        values[f"inputs.{name}"] = given.get(name, spec["default"])
    for step in action["runs"]["steps"]:
        if "if" not in step or holds(step["if"], values):
            print("step", step["id"], flush=True)
            for name, value in run_step(step, directory, values).items():
                values[f"steps.{step['id']}.outputs.{name}"] = value
    for name, spec in action["outputs"].items():
        print(f"output {name}={expand(spec['value'], values)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
