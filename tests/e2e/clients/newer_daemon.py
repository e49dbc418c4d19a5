"""Stands in for a later release: a real daemon, behind a proxy that gives one key a new type."""

import contextlib

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from support.proxy import proxy

# By its size it could be taken for P-256.
PUBLIC_KEY = (
    ec.generate_private_key(ec.BrainpoolP256R1())
    .public_key()
    .public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
)


def _change_type(_method, _request, answer):
    for key in [answer.key] if hasattr(answer, "key") else getattr(answer, "keys", []):
        if key.id == "future":
            key.type, key.public_key = "brainpool-p256", PUBLIC_KEY


@contextlib.contextmanager
def newer_daemon(daemon):
    """Gives an endpoint with the daemon's keys, and "future" of the type "brainpool-p256"."""
    daemon.api.CreateKey(id="future", type="p256")
    try:
        with proxy(daemon, _change_type) as endpoint:
            yield endpoint
    finally:
        daemon.api.DeleteKey(key={"id": "future"}, now=True)
