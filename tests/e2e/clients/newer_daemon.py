"""Stands in for a later release: a real daemon, behind a proxy that gives one key a new type."""

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor

import grpc
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from support.api import SERVICE, pb

# By its size it could be taken for P-256.
PUBLIC_KEY = (
    ec.generate_private_key(ec.BrainpoolP256R1())
    .public_key()
    .public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
)


def _handler(api, method):
    def forward(request, context):
        try:
            answer = getattr(api.raw, method.name)(request)
        except grpc.RpcError as error:
            context.set_trailing_metadata(error.trailing_metadata())
            context.abort(error.code(), error.details())
        for key in [answer.key] if hasattr(answer, "key") else getattr(answer, "keys", []):
            if key.id == "future":
                key.type, key.public_key = "brainpool-p256", PUBLIC_KEY
        return answer.SerializeToString()

    request = getattr(pb, method.input_type.name)
    return grpc.unary_unary_rpc_method_handler(forward, request.FromString)


@contextlib.contextmanager
def newer_daemon(daemon):
    """Gives an endpoint with the daemon's keys, and "future" of the type "brainpool-p256"."""
    handlers = {method.name: _handler(daemon.api, method) for method in SERVICE.methods}
    service = grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)
    daemon.api.CreateKey(id="future", type="p256")
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool, [service])
        server.add_insecure_port(f"unix:{folder}/socket")
        server.start()
        try:
            yield f"unix:{folder}/socket"
        finally:
            server.stop(None).wait()
            daemon.api.DeleteKey(key={"id": "future"}, now=True)
