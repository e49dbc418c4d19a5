"""The built register engines pass, as do the copies in which the other tests plant faults."""

import pytest
from support.daemon import PUDICAD

from checker.conventions import CONVENTIONS
from checker.faults import Rule
from checker.flow import Checker
from checker.planting import anywhere, assemble, require_caught

pytestmark = pytest.mark.parametrize("engine", CONVENTIONS)

MADE_PUBLIC = {"slot", "private part", "tag", "result"}
MADE_PUBLIC |= {"test of the accumulator", "test of a tag", "test of a check value"}


def test_the_engine_in_the_daemon_passes(engine):
    checker = Checker(PUDICAD, engine)
    assert not checker.faults
    assert checker.revealed == MADE_PUBLIC
    code = checker.listing.instructions.values()
    assert not [
        str(each) for each in code if each.routine != "?" and each.address not in checker.reached
    ]


@pytest.mark.parametrize("kernel", [False, True], ids=["user", "kernel"])
def test_an_unchanged_copy_passes(tmp_path, engine, kernel):
    assert not Checker(assemble(tmp_path, engine, kernel=kernel, size=128), engine).faults


def test_a_key_word_may_not_outlast_its_fetch(tmp_path, engine):
    wipe = "\txor\t%eax, %eax\n\tRET\nEND_ROUTINE pudica_master_key_fetch"
    edit = anywhere(wipe, wipe.partition("\n")[2])
    require_caught(tmp_path, engine, edit, Rule.GENERAL_REGISTER, kernel=True)
