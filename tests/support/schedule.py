"""A pytest plugin: which tests run together, which first, which alone, and which are not quick.

A group of tests runs in one process and in its order, so that it can share a daemon or a guest.
Each pattern below makes a group of the tests in whose ID it is found first, and the rest of each
file is a group. Each kernel's tests make groups of their own.
"""

import re
from pathlib import Path

import pytest

from support.locks import locked

# These start first, the longest at the top. `tests/run quick` leaves them out.
SLOW = [
    # With --all.
    r"test_soak\[ten-million",
    r"rtm/test_steps.*\[emulated",
    r"vm/test_debian",
    r"leak/test_emulated",
    r"test_the_avx512_engine_on_an_emulated_cpu",
    r"test_ram_holds_no_secret_while_a_register_engine_signs.*each-type",
    r"test_sanitizers",
    r"test_packages_from_a_fresh_clone",
    r"leak/test_daemon.*\[10000",
    # Always.
    r"fuzz/",
    r"vm/test_service",
    r"vm/test_(device|hazards)",
    r"cluster/test_store",
    r"cluster/test_failures",
    r"vm/test_cold_boot",
    r"peapods/test_transactions",
    r"leak/test_daemon",
    r"soak/",
    r"vm/",
    r"rtm/test_steps",
    r"rtm/test_daemon",
    r"peapods/test_(examples|leaks)",
    r"cluster/test_recipes",
    r"test_each_side_trusts_only_the_right_other",
    r"test_modelled_aborts_fire_the_alert",
    r"test_long_lives",
    r"test_signing_recipes",
    r"test_web_servers",
    r"cluster/test_approvals",
    r"approvals/test_programs",
    r"callers/test_bounds.*(hoards|without|frames|large)",
    r"test_rotation_under_load",
    r"checker/.*planted",
    r"test_valgrind_catches_a_leaky_branch",
    r"test_a_race_for_an_id|test_each_panel_of_the_nodes",
    r"test_the_manual_s_example_runs_from_an_installed_copy",
]

# These measure time, or need a daemon to keep up with a clock. They come last, and nothing runs
# beside them. `tests/run quick` leaves them out too.
ALONE = [
    r"timing/",
    r"leak/test_each_key_type",
    r"callers/test_siege",
    r"test_a_quiet_run_fires_nothing",
    r"test_a_second_core_never_sees_into_the_arena",
]


def pattern_of(item):
    return next((each for each in ALONE + SLOW if re.search(each, item.nodeid)), None)


def place_of(item):
    order = [*SLOW, None, *ALONE]
    return order.index(pattern_of(item))


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        pattern = pattern_of(item)
        if pattern:
            item.add_marker("slow")
        kernel = item.callspec.params.get("kernel") if hasattr(item, "callspec") else None
        item.add_marker(pytest.mark.xdist_group(f"{pattern or item.path} {kernel}"))
    yield  # Here pytest selects by marker, and sorts by fixture.
    items.sort(key=place_of)


@pytest.hookimpl(wrapper=True, tryfirst=True)  # So the wait is no part of the test's timeout.
def pytest_runtest_protocol(item):
    with locked(Path(__file__).parent, shared=pattern_of(item) not in ALONE):
        return (yield)
