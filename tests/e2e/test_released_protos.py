"""The .proto files keep all that each release declared, as tests/fixtures/make recorded it."""

import pytest
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from support.api import ROOT, descriptors_of

RELEASES = sorted((ROOT / "tests/fixtures").glob("*/proto.binpb"))
assert RELEASES


def declarations_in(scope, messages, enums):
    """Yields the full name of each thing, with all that a program may rely on."""
    for enum in enums:
        for value in enum.value:
            yield f"{scope}.{enum.name}.{value.name}", value.number
    for message in messages:
        name = f"{scope}.{message.name}"
        yield name, message.options.map_entry
        for field in message.field:
            oneof = field.HasField("oneof_index") and message.oneof_decl[field.oneof_index].name
            shape = (field.number, field.label, field.type, field.type_name, field.json_name)
            yield f"{name}.{field.name}", (*shape, oneof, field.proto3_optional)
        yield from declarations_in(name, message.nested_type, message.enum_type)


def declarations_of(file):
    yield from declarations_in(file.package, file.message_type, file.enum_type)
    for service in file.service:
        for method in service.method:
            request = (method.input_type, method.client_streaming)
            response = (method.output_type, method.server_streaming)
            yield f"{file.package}.{service.name}.{method.name}", (request, response)


def broken(released, current):
    """The names that are gone or changed. The file counts: generated modules are named after it."""
    then, now = (
        {(name, file.name, facts) for file in files.file for name, facts in declarations_of(file)}
        for files in (released, current)
    )
    return {name for name, _, _ in then - now}


@pytest.mark.parametrize("path", RELEASES, ids=lambda path: path.parent.name)
def test_nothing_released_is_gone_or_changed(path):
    released = FileDescriptorSet.FromString(path.read_bytes())
    assert not broken(released, descriptors_of(*(file.name for file in released.file)))


class Planted:
    """A copy of the oldest release's descriptors, to be changed."""

    def __init__(self):
        self.files = FileDescriptorSet.FromString(RELEASES[0].read_bytes())

    def file(self, stem):
        return named(self.files.file, f"pudica/v1/{stem}.proto")

    def method(self, name):
        return named(self.file("pudica").service[0].method, name)

    def message(self, name):
        return named(self.file("operations").message_type, name)

    def field(self, name):
        return named(self.message("SignRequest").field, name)

    def hashes(self):
        return named(self.file("operations").enum_type, "Hash").value


def named(things, name):
    (found,) = (each for each in things if each.name == name)
    return found


def change(thing, **values):
    for name, value in values.items():
        setattr(thing, name, value)


BREAKS = {
    "service name": ("Pudica.Sign", lambda p: change(p.file("pudica").service[0], name="Other")),
    "method name": ("Pudica.Sign", lambda p: change(p.method("Sign"), name="Other")),
    "request": ("Pudica.Sign", lambda p: change(p.method("Sign"), input_type=".pudica.v1.Key")),
    "response": ("Pudica.Sign", lambda p: change(p.method("Sign"), output_type=".pudica.v1.Key")),
    "client stream": ("Pudica.Sign", lambda p: change(p.method("Sign"), client_streaming=True)),
    "server stream": ("Pudica.Sign", lambda p: change(p.method("Sign"), server_streaming=True)),
    "package": ("SignRequest", lambda p: change(p.file("operations"), package="pudica.v2")),
    "file": ("SignRequest", lambda p: change(p.file("operations"), name="other.proto")),
    "message name": ("SignRequest", lambda p: change(p.message("SignRequest"), name="Other")),
    "lost field": ("SignRequest.key", lambda p: p.message("SignRequest").ClearField("field")),
    "field name": ("SignRequest.key", lambda p: change(p.field("key"), name="other")),
    "number": ("SignRequest.key", lambda p: change(p.field("key"), number=99)),
    "label": ("SignRequest.key", lambda p: change(p.field("key"), label=Field.LABEL_REPEATED)),
    "message type": ("SignRequest.key", lambda p: change(p.field("key"), type_name=".Other")),
    "scalar type": ("SignRequest.data", lambda p: change(p.field("data"), type=Field.TYPE_STRING)),
    "into a oneof": ("SignRequest.key", lambda p: change(p.field("key"), oneof_index=0)),
    "out of a oneof": ("SignRequest.data", lambda p: p.field("data").ClearField("oneof_index")),
    "presence": (
        "SignRequest.pss_salt_length",
        lambda p: change(p.field("pss_salt_length"), proto3_optional=False),
    ),
    "enum number": ("Hash.HASH_SHA1", lambda p: change(named(p.hashes(), "HASH_SHA1"), number=99)),
    "enum name": ("Hash.HASH_SHA1", lambda p: change(named(p.hashes(), "HASH_SHA1"), name="X")),
}


@pytest.mark.parametrize("kind", BREAKS)
def test_control_a_planted_break_is_caught(kind):
    name, plant = BREAKS[kind]
    plant(planted := Planted())
    assert f"pudica.v1.{name}" in broken(Planted().files, planted.files)


def test_additions_are_no_break():
    planted = Planted()
    planted.file("pudica").service[0].method.add(name="New")
    planted.file("operations").message_type.add(name="New")
    planted.message("SignRequest").field.add(name="new", number=99, oneof_index=0)
    planted.hashes().add(name="HASH_NEW", number=99)
    assert not broken(Planted().files, planted.files)
