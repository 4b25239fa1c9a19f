"""Uses each part of the pytest plugin, as another project would."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import pytest

from pytest_verbsim import Verbsim

# Debian 12's rping sometimes fails as it exits, by a race between its own threads.
RPING = shutil.which("rping", path=os.environ["VERBSIM_CLIENTS"] + "/bin") or "rping"
SERVER = [RPING, "-s", "-V", "-a", "{server}"]
CLIENT = [RPING, "-c", "-V", "-a", "{server}"]


def test_a_program_sees_its_adapters(verbsim: Verbsim) -> None:
    assert "roce_0" in verbsim.run("ibv_devices").stdout
    listing = verbsim.using(device=["efa", "mana"]).run("ibv_devices").stdout
    assert "efa_0" in listing and "mana_0" in listing and "roce_0" not in listing


def test_hosts_and_environment(verbsim: Verbsim) -> None:
    cluster = verbsim.using(hosts=3).using(env={"WORD": "on"})
    result = cluster.run([verbsim.command, "on", "host2", "sh", "-c", "echo $WORD $(uname -n)"])
    assert result.stdout == "on host2\n"
    assert [entry["host"] for entry in result.devices] == ["host0", "host1", "host2"]


def test_a_pair_survives_a_lost_packet(verbsim: Verbsim) -> None:
    faulty = verbsim.using(faults="drop=SEND_ONLY,host=host1", check=True, require_traffic=True)
    result = faulty.pair([*SERVER, "-C", "3"], [*CLIENT, "-C", "3", "-v"])
    assert "rdma-ping-2" in result.stdout
    assert result.counter("fault_lost", host="host1") == result.counter("fault_lost") == 1
    assert result.counter("tx_pkts", host="host0", device="roce_0") > 0
    with pytest.raises(KeyError, match="host7"):
        result.counter("tx_pkts", host="host7")
    with pytest.raises(KeyError, match="tx_packets"):
        result.counter("tx_packets")


def test_a_fault_in_mid_run(verbsim: Verbsim) -> None:
    job = verbsim.start_pair(SERVER, CLIENT)
    job.wait_for_counter("rx_pkts", 20, host="host1")
    job.fault("dup=100%", host="host0")
    job.wait_for_counter("fault_duplicated", host="host0")
    assert job.counter("fault_duplicated", host="host1") == 0
    assert job.stop().counter("fault_duplicated") > 0


def test_each_run_has_its_own_fabric(verbsim: Verbsim, tmp_path: Path) -> None:
    go = tmp_path / "go"
    script = ["sh", "-c", f"until [ -e '{go}' ]; do sleep 0.05; done; ibv_devinfo"]
    first, second = verbsim.start(script), verbsim.start(script)
    first.fault("port=down")
    go.touch()
    assert "PORT_DOWN" in first.wait().stdout
    assert "PORT_ACTIVE" in second.wait().stdout


def test_the_report(verbsim: Verbsim) -> None:
    result = verbsim.using(require_traffic=True).run("true", status=66)
    assert (result.report["exit_status"], result.report["packets"]) == (66, 0)


def test_a_wrong_status_fails_with_the_output(verbsim: Verbsim) -> None:
    program = ["sh", "-c", "echo $((6 * 7)) >&2; exit 3"]
    with pytest.raises(pytest.fail.Exception, match="(?s)exited with 3 instead of 0.*\n42\n"):
        verbsim.run(program)
    assert verbsim.run(program, status=None).status == 3


def test_a_wrong_fault_fails_with_the_reason(verbsim: Verbsim) -> None:
    with pytest.raises(pytest.fail.Exception, match="(?s)exited with 125.*verbsim: .*loss"):
        verbsim.using(faults="los=1%").run("true")
    with pytest.raises(pytest.fail.Exception, match="`verbsim fault` fail: .*loss"):
        verbsim.start(["sleep", "100"]).fault("los=1%")


def test_a_wait_ends_with_the_run_or_at_the_time_limit(verbsim: Verbsim) -> None:
    with pytest.raises(pytest.fail.Exception, match="ended before it printed 'ready'"):
        verbsim.start("true").wait_for_output("ready")
    job = verbsim.using(timeout_s=0.1).start(["sleep", "100"])
    with pytest.raises(pytest.fail.Exception, match="time limit of 0.1 s"):
        job.wait()
    assert not job.is_running


def test_the_fixture_ends_what_is_left(verbsim: Verbsim) -> None:
    job = verbsim.start(["sh", "-c", "echo $$; exec sleep 100"])
    job.wait_for_output("\n")
    verbsim.cleanup.close()
    with pytest.raises(ProcessLookupError):
        os.kill(int(job.stdout), 0)
