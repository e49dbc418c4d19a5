"""What the cluster's tests ask of a node."""

import grpc
from support.api import trailer

# For a node whose cut-off is not under test, and must not come of a slow machine.
PATIENT = "cutoff_seconds = 3600"
# Such a node may be cut off at any time on a slow machine, so a test only ever waits for it.
HASTY = "cutoff_seconds = 2"


def outcome(call, **fields):
    try:
        call(**fields)
    except grpc.RpcError as error:
        return trailer(error, "pudica-reason")
    return "OK"


def signing(node, key_id):
    return outcome(node.api.Sign, key={"id": key_id}, data=b"")


def secret(node):
    return ("--passphrase-file", node.folder / "passphrase")


def restart_with(node, setting):
    node.config.write_text(f"[store]\n{setting}")
    return node.restart()
