"""The wall clock jumps. tests/unit/daemon lets whole grace periods pass."""

import time

import pytest
from support.daemon import fake_wall_clock
from support.store import create, states


@pytest.fixture
def on_day(start_daemon):
    """on_day(n) restarts one daemon at about noon, n days from today, and returns it."""
    to_noon = 43200 - int(time.time()) % 86400
    daemon = start_daemon()
    fake_wall_clock(daemon)

    def restart(day):
        daemon.env["FAKETIME"] = f"{to_noon + day * 86400:+}"
        return daemon.restart()

    return restart


def test_a_jump_locks_no_other_day_and_gives_none_twice(on_day):
    def granted(day, asked=5):
        daemon = on_day(day)
        signing = ("sign", "--key=capped", "-")
        return [
            daemon.cli(*signing, input=b"", check=False).returncode for _ in range(asked)
        ].count(0)

    on_day(0).cli("key", "create", "capped", "--type=p256", "--daily=3")
    assert granted(0, asked=2) == 2
    assert [granted(day) for day in (400, 0, 400, 1, 0)] == [3, 1, 0, 3, 0]


@pytest.mark.parametrize(("deleted_on", "then"), [(0, 400), (-400, 0)])
def test_a_jump_destroys_no_key(on_day, deleted_on, then):
    daemon = on_day(deleted_on)
    create(daemon, "gone")
    daemon.cli("key", "delete", "gone")
    # It looks for keys to destroy as it starts, and only then attends to a signal.
    on_day(then).reload()
    assert states(daemon) == {"gone": "deleted"}
    daemon.cli("key", "restore", "gone")
