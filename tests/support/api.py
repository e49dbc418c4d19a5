"""The gRPC API, compiled from proto/ on import, so that it is never stale.

`pb` holds every message and enum value: pb.SignRequest, pb.HASH_SHA256.
"""

import contextlib
import functools
import queue
import tempfile
import types
from pathlib import Path

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc_tools import protoc

ROOT = Path(__file__).resolve().parents[2]


def descriptors_of(*names):
    """The FileDescriptorSet of these files of proto/, and of what they import."""
    with tempfile.NamedTemporaryFile() as out:
        flags = [f"-I{ROOT / 'proto'}", "--include_imports", f"--descriptor_set_out={out.name}"]
        assert protoc.main(["protoc", *flags, *names]) == 0
        return descriptor_pb2.FileDescriptorSet.FromString(out.read())


def _compile():
    # A pool of its own, because the Python client defines the same messages.
    pool = descriptor_pool.DescriptorPool()
    names = {}
    for file in descriptors_of("pudica/v1/pudica.proto").file:
        descriptor = pool.AddSerializedFile(file.SerializeToString())
        for name, message in descriptor.message_types_by_name.items():
            names[name] = message_factory.GetMessageClass(message)
        for enum in descriptor.enum_types_by_name.values():
            names.update({value.name: value.number for value in enum.values})
    return types.SimpleNamespace(**names), pool.FindServiceByName("pudica.v1.Pudica")


pb, SERVICE = _compile()


class Api:
    """A stub whose unary calls take the request's fields: api.Sign(key={"id": "a"}, data=b"").

    `api.raw` is the plain gRPC stub, for streams, futures and deadlines.
    """

    def __init__(self, channel):
        self.channel = channel
        self.raw = types.SimpleNamespace()
        for method in SERVICE.methods:
            request = getattr(pb, method.input_type.name)
            sides = method.client_streaming, method.server_streaming
            bind = getattr(channel, "_".join("stream" if side else "unary" for side in sides))
            call = bind(
                f"/{SERVICE.full_name}/{method.name}",
                request_serializer=request.SerializeToString,
                response_deserializer=getattr(pb, method.output_type.name).FromString,
            )
            setattr(self.raw, method.name, call)
            setattr(self, method.name, functools.partial(self._call, call, request))

    @staticmethod
    def _call(call, request, /, **fields):
        answer = call(request(**fields), timeout=300)
        return list(answer) if isinstance(call, grpc.UnaryStreamMultiCallable) else answer


def trailer(error, name):
    return dict(error.trailing_metadata() or ()).get(name)


@contextlib.contextmanager
def refused(code, reason=None, message=""):
    """Expects a call to fail: with refused("NOT_FOUND", "KEY_NOT_FOUND", "part of the text")."""
    with pytest.raises(grpc.RpcError) as caught:
        yield caught
    error = caught.value
    assert error.code().name == code, error.details()
    assert reason is None or trailer(error, "pudica-reason") == reason, error.details()
    assert message in error.details()
    assert "\n" not in error.details()


class Stream:
    """A SignStream that sends one message at a time."""

    def __init__(self, api):
        self._outbox = queue.SimpleQueue()
        self.answers = api.raw.SignStream(iter(self._outbox.get, None), timeout=300)

    def sign(self, **fields):
        self._outbox.put(pb.SignStreamRequest(request=fields))
        return next(self.answers).result

    def close(self):
        self._outbox.put(None)


def metric(api, name, **labels):
    """The sum of the samples that have this name and these labels."""
    return sum(
        sample.value
        for sample in api.GetMetrics().samples
        if sample.name == name and labels.items() <= dict(sample.labels).items()
    )
