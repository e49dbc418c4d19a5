"""The module builds without a word from the compiler, objtool, sparse or checkpatch."""

import re

import pytest
from checker.flow import Checker
from vm.debian_packages import cached, output_of
from vm.kernels import HELPER, fetch_checkpatch

# What the engine may call: its host, between steps, and the kernel's thunks for a return.
ALLOWED_IMPORTS = r"pudica_\w+|__x86_return_thunk"


def test_no_warnings(kernel):
    assert kernel.pudica.warnings == ""


def test_the_engine_calls_nothing_of_the_kernel(kernel):
    """A memset or a tracer's hook in the middle of a step could save the registers."""
    objects = list((kernel.pudica.path.parent / "engine").rglob("*.o"))
    imports = set(re.findall(r" U (\S+)", output_of("nm", "--undefined-only", *objects)))
    assert "pudica_host_step_begin" in imports
    assert [name for name in imports if not re.fullmatch(ALLOWED_IMPORTS, name)] == []


def test_the_register_engine_stores_no_secret_as_it_is_linked_here(kernel):
    assert not Checker(kernel.pudica.path).faults


def test_the_shipped_module_has_no_seam_and_exports_nothing(kernel):
    symbols = output_of("nm", kernel.pudica.path)
    assert "pudica_run" in symbols
    assert "pudica_test_hooks" not in symbols
    assert "__ksymtab" not in symbols


@pytest.mark.usefixtures("kernel")
def test_checkpatch_is_content():
    """The engine is also a part of the daemon, and follows that style instead."""
    checkpatch = cached("checkpatch", fetch_checkpatch) / "checkpatch.pl"
    sources = sorted(HELPER.glob("module/*.[ch]"))
    assert output_of(checkpatch, "--no-tree", "--terse", "--file", *sources) == ""
