"""What the libraries hold of proto/pudica/v1 must agree with it."""

import collections
import re
import shutil
import subprocess

import pytest
from support.api import ROOT, pb


def plain(name):
    """SignRequest.pss_salt_length, PADDING_PSS and their spellings in Go and C++, made alike."""
    return name.replace("_", "").lower()


def numbers_in_proto():
    numbers = collections.defaultdict(set)
    for name, value in vars(pb).items():
        if isinstance(value, int):
            numbers[plain(name)].add(value)
        else:
            for field in value.DESCRIPTOR.fields:
                numbers[plain(name + field.name)].add(field.number)
    return numbers


def go_constants(source):
    return re.findall(r"\bpb(\w+) += (\d+)\n", source)


def cpp_constants(source):
    return [
        (scope + name, number)
        for scope, body in re.findall(r"enum class (\w+)[^{]*{([^}]*)}", source)
        for name, number in (
            re.fullmatch(r"\s*k(\w+) = (\d+)\s*", each).groups()
            for each in body.rstrip(", \n").split(",")
        )
    ]


COPIES = {
    "clients/pkcs11/rpc/field_numbers.h": cpp_constants,
    "clients/go/field_numbers.go": go_constants,
}


def wrong_numbers(path, source):
    source = re.sub("//.*", "", source)
    constants, numbers = COPIES[path](source), numbers_in_proto()
    assert len(constants) == source.count("="), "a constant has a form that this test cannot read"
    return [name for name, number in constants if numbers[plain(name)] != {int(number)}]


@pytest.mark.parametrize("path", COPIES)
def test_numbers_agree_with_proto(path):
    assert wrong_numbers(path, (ROOT / path).read_text()) == []


@pytest.mark.parametrize("path", COPIES)
@pytest.mark.parametrize(
    "right, wrong, caught",
    [
        (r"(DigestInfo +=) 4", r"\1 2", "signrequestdigestinfo"),
        (r"(?i)(Pss +=) 2", r"\1 1", "paddingpss"),
        (r"DigestInfo( +=)", r"Message\1", "signrequestmessage"),
    ],
    ids=["field", "enum value", "no such field"],
)
def test_a_planted_mismatch_is_caught(path, right, wrong, caught):
    source = re.sub(right, wrong, (ROOT / path).read_text())
    assert [plain(name) for name in wrong_numbers(path, source)] == [caught]


@pytest.fixture
def copy(tmp_path):
    """A checkout with proto/ and the Python package's generator."""
    if not subprocess.check_output(["protoc", "--version"]).startswith(b"libprotoc 3.21."):
        pytest.skip("the Python package's messages are written by Debian's protoc 3.21")
    shutil.copytree(ROOT / "proto", tmp_path / "proto")
    (tmp_path / "clients/python").mkdir(parents=True)
    shutil.copy(ROOT / "clients/python/generate", tmp_path / "clients/python")
    return tmp_path


def stale_python_files(copy):
    subprocess.run([copy / "clients/python/generate"], check=True)
    fresh, kept = (
        {(file.name, file.read_text()) for file in root.glob("clients/python/pudica/v1/*_pb2.py*")}
        for root in (copy, ROOT)
    )
    return {name for name, _ in fresh ^ kept}


def test_the_generated_python_messages_are_fresh(copy):
    assert not stale_python_files(copy), "run clients/python/generate"


def test_a_new_enum_makes_them_stale(copy):
    proto = copy / "proto/pudica/v1/operations.proto"
    proto.write_text(proto.read_text().replace("enum Hash {", "enum New { NEW = 0; } enum Hash {"))
    assert stale_python_files(copy) == {"operations_pb2.py", "operations_pb2.pyi"}
