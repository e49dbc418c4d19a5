"""Something that answers in a daemon's place, and passes each unary call on to it."""

import contextlib
import tempfile
from concurrent.futures import ThreadPoolExecutor

import grpc

from support.api import SERVICE, pb


def _handler(api, method, edit):
    def forward(request, context):
        try:
            answer = getattr(api.raw, method.name)(request)
        except grpc.RpcError as error:
            context.set_trailing_metadata(error.trailing_metadata())
            context.abort(error.code(), error.details())
        edit(method.name, request, answer)
        return answer.SerializeToString()

    request = getattr(pb, method.input_type.name)
    return grpc.unary_unary_rpc_method_handler(forward, request.FromString)


@contextlib.contextmanager
def proxy(daemon, edit):
    """Gives an endpoint. edit(method, request, answer) sees, and may change, each good answer."""
    handlers = {method.name: _handler(daemon.api, method, edit) for method in SERVICE.methods}
    service = grpc.method_handlers_generic_handler(SERVICE.full_name, handlers)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        server = grpc.server(pool, [service])
        server.add_insecure_port(f"unix:{folder}/socket")
        server.start()
        try:
            yield f"unix:{folder}/socket"
        finally:
            server.stop(None).wait()
