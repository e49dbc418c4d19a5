"""The PKCS#11 module with a daemon whose answers are malformed, or come from a later release."""

import tempfile
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from e2e.clients.cryptoki import ck, fails, initialized, mechanism
from e2e.clients.newer_daemon import newer_daemon
from support.api import SERVICE, pb

P256 = bytes.fromhex("06072a8648ce3d020106082a8648ce3d030107")
RSA = bytes.fromhex("06092a864886f70d0101010500")


def der(tag, contents):
    size = len(contents)
    return bytes([tag, size] if size < 0x80 else [tag, 0x81, size]) + contents


def key_answer(algorithm=P256, key=b"\4" * 65):
    info = der(0x30, der(0x30, algorithm) + der(3, b"\0" + key))
    fields = {"state": pb.KEY_STATE_ENABLED, "allowed_operations": [pb.OPERATION_SIGN]}
    key = pb.Key(id="a", uid="1", label="a", public_key=info, **fields)
    return pb.KeyResponse(key=key).SerializeToString()


@pytest.fixture
def scripted():
    """A session, and the bytes that its daemon gives for each method."""
    answers = {"GetPublicKey": key_answer(), "Sign": b""}
    handlers = {
        name: grpc.unary_unary_rpc_method_handler(lambda *_, name=name: answers[name])
        for name in answers
    }
    service = grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool, [service])
        server.add_insecure_port(f"unix:{folder}/socket")
        server.start()
        with initialized(f"unix:{folder}/socket") as session:
            yield session, answers
        server.stop(None).wait()


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(key_answer()[:-1], id="cut short"),
        pytest.param(b"\x0f", id="unknown wire type"),
        pytest.param(key_answer(key=b"\4" * 130), id="long point"),
        pytest.param(key_answer(RSA, der(0x30, der(2, b"\7") + der(2, b"\3"))), id="tiny modulus"),
    ],
)
def test_a_malformed_key_is_a_device_error(scripted, answer, capfd):
    session, answers = scripted
    assert session.pair("a")
    answers["GetPublicKey"] = answer
    with fails("CKR_DEVICE_ERROR"):
        session.pair("a")
    assert "BAD_ANSWER" in capfd.readouterr().err


def test_a_signature_must_have_the_keys_length(scripted):
    session, answers = scripted
    private, _ = session.pair("a")

    def sign(size):
        answers["Sign"] = pb.SignResponse(signature=bytes(size)).SerializeToString()
        return session.run("Sign", mechanism("ECDSA"), private, b"digest")

    assert sign(64) == bytes(64)
    for size in 0, 63, 65:
        with fails("CKR_DEVICE_ERROR"):
            sign(size)


def test_a_key_of_an_unknown_type_is_named_and_the_others_work(daemon, chains, capfd):
    complaint = "UNKNOWN_KEY_TYPE: key 'future' has the type 'brainpool-p256'"
    with newer_daemon(daemon) as endpoint, initialized(endpoint) as session:
        with fails("CKR_DEVICE_ERROR"):
            session.pair("future")
        assert complaint in capfd.readouterr().err

        listed = session.find(CLASS=ck.CKO_PRIVATE_KEY)
        assert [session.get(each, "LABEL") for each in listed] == [b"ec", b"rsa"]
        assert complaint in capfd.readouterr().err

        private, public = session.pair("ec")
        signature = session.run("Sign", mechanism("ECDSA"), private, b"digest")
        session.verify(mechanism("ECDSA"), public, b"digest", signature)


def test_a_key_type_that_is_not_offered_cannot_be_written(session, capfd):
    with fails("CKR_ATTRIBUTE_VALUE_INVALID"):
        session.create(CLASS=ck.CKO_PUBLIC_KEY, KEY_TYPE=ck.CKK_DSA)
    assert "CKA_KEY_TYPE 0x1 is not offered" in capfd.readouterr().err
