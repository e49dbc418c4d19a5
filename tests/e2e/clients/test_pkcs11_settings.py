"""Which settings the module has after C_Finalize and C_Initialize, in a forked child or not."""

import subprocess
import sys

import pytest
from e2e.clients.cryptoki import MODULE
from e2e.clients.signers import variables

# It prints the token's label after the change.
PROGRAM = """
import ctypes, os, sys
module = ctypes.CDLL(sys.argv[1])
path = os.environ["HOME"] + "/.config/pudica/client.toml"
assert module.C_Initialize(None) == 0
{before}
exec(sys.argv[2])
module.C_Finalize(None)
assert module.C_Initialize(None) == 0
info = ctypes.create_string_buffer(512)
assert module.C_GetTokenInfo(ctypes.c_ulong(0), info) == 0
print(info.raw[:32].decode().strip())
"""
FORK = "if os.fork(): sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))"
REWRITE = """open(path, "w").write('token_label = "rewritten"')"""


@pytest.fixture
def label_after(tmp_path):
    path = tmp_path / ".config/pudica/client.toml"
    path.parent.mkdir(parents=True)
    path.write_text('token_label = "from the file"')

    def run(before, change, **settings):
        env = variables(**settings) | {"HOME": str(tmp_path)}
        for name in ("PUDICA_CLIENT_CONFIG", "XDG_CONFIG_HOME"):
            env.pop(name, None)
        command = [sys.executable, "-c", PROGRAM.format(before=before), MODULE, change]
        return subprocess.check_output(command, env=env, text=True).strip()

    return run


@pytest.mark.parametrize(
    "before", [FORK, f"module.C_Finalize(None)\n{FORK}"], ids=["", "finalized"]
)
@pytest.mark.parametrize(
    "loss", ["ctypes.CDLL(None).clearenv()", "del os.environ['HOME']", "os.remove(path)"]
)
def test_a_child_keeps_what_it_can_no_longer_read(label_after, before, loss):
    assert label_after(before, loss) == "from the file"


def test_a_child_keeps_a_variable_that_was_not_passed_on(label_after):
    loss = "del os.environ['PUDICA_TOKEN_LABEL']"
    assert label_after(FORK, loss, token_label="given", timeout=5) == "given"
    assert label_after("", loss, token_label="given", timeout=5) == "from the file"


@pytest.mark.parametrize(
    "change, label",
    [
        (REWRITE, "rewritten"),
        ("os.environ.clear(); os.environ['PUDICA_TOKEN_LABEL'] = 'its own'", "its own"),
    ],
)
def test_a_child_takes_what_is_new(label_after, change, label):
    assert label_after(FORK, change) == label
