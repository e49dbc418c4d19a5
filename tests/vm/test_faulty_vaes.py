"""QEMU 7.2 offers VAES but encrypts a vector's lower block twice, which would repeat every pad."""

import pytest
from support.daemon import BUILD

ENGINE_TEST = BUILD / "tests/bin/engine_test"


@pytest.mark.parametrize("kernel", ["6.1"], indirect=True)
def test_checkpoints_are_as_without_vaes(boot):
    with boot([ENGINE_TEST], megabytes=512) as machine:
        output = machine.run("engine_test --gtest_filter=Checkpoints.AreTheSameWithAndWithoutVaes")
    assert "[       OK ]" in output, output
