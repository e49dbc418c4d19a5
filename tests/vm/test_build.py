"""The module builds without a word from the compiler, objtool, sparse or checkpatch."""

import re

import pytest
from checker.flow import Checker
from support.engines import REGISTER_ENGINES
from vm.debian_packages import cached, output_of
from vm.kernels import HELPER, fetch_checkpatch

# What the engine may call: its host, between steps, and the kernel's thunks for a return.
ALLOWED_IMPORTS = r"pudica_\w+|__x86_return_thunk"
# Between steps it also calls through the pointers of its tables, which takes another thunk.
ALLOWED_BETWEEN_STEPS = rf"{ALLOWED_IMPORTS}|__x86_indirect_thunk_\w+"
INSIDE_STEPS = ["portable/*.o", "avx512/*.o", "avx2/*.o", "machine/master_key.o"]


def test_no_warnings(kernel):
    assert kernel.pudica.warnings == ""


def imports_of(kernel, *patterns):
    engine = kernel.pudica.path.parent / "engine"
    objects = [path for pattern in patterns for path in engine.glob(pattern)]
    return set(re.findall(r" U (\S+)", output_of("nm", "--undefined-only", *objects)))


def test_the_engine_calls_nothing_of_the_kernel(kernel):
    """A memset or a tracer's hook in the middle of a step could save the registers."""
    imports = imports_of(kernel, "**/*.o")
    assert "pudica_host_step_begin" in imports
    assert [name for name in imports if not re.fullmatch(ALLOWED_BETWEEN_STEPS, name)] == []
    imports = imports_of(kernel, *INSIDE_STEPS)
    assert "pudica_master_key_fetch" in imports
    assert [name for name in imports if not re.fullmatch(ALLOWED_IMPORTS, name)] == []


@pytest.mark.parametrize("engine", REGISTER_ENGINES)
def test_a_register_engine_stores_no_secret_as_it_is_linked_here(kernel, engine):
    assert not Checker(kernel.pudica.path, engine).faults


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
