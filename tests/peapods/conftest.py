"""Without Clang there is no pudica-cc, and these tests skip."""

import pytest
from leak.keys import key_of, pem_of
from leak.needles import Needles

from peapods.building import PROGRAMS, PUDICA_CC, Mbedtls


@pytest.fixture(scope="session", autouse=True)
def pudica_cc():
    if not PUDICA_CC.exists():
        pytest.skip("pudica-cc is not built: it needs `deploy/install-dependencies pods`")


@pytest.fixture(params=[{}, {"PUDICA_POD_STEP_US": "1"}], ids=["whole", "split"])
def either_clone(request):
    """The environment under which a pod runs whole, or in the shortest steps."""
    return request.param


@pytest.fixture(scope="session")
def rsa_key():
    return key_of("rsa-2048")


@pytest.fixture(scope="session")
def rsa_file(rsa_key, tmp_path_factory):
    path = tmp_path_factory.mktemp("key") / "key.pem"
    path.write_bytes(pem_of(rsa_key))
    return path


@pytest.fixture
def rsa_needles(rsa_key):
    needles = Needles()
    needles.add_private_key("rsa", rsa_key)
    numbers = rsa_key.private_numbers()
    needles.add_number("private key: rsa, iqmp", numbers.iqmp)
    return needles


@pytest.fixture(scope="session")
def rsa_service(tmp_path_factory):
    return Mbedtls().build(tmp_path_factory.mktemp("pods") / "rsa", PROGRAMS / "rsa_service.c")


@pytest.fixture(scope="session")
def plain_rsa_service(tmp_path_factory):
    output = tmp_path_factory.mktemp("plain") / "rsa"
    return Mbedtls(protected=False).build(output, PROGRAMS / "rsa_service.c")
