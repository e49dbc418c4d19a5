"""Ed25519 keys."""

from typing import NoReturn, cast

import grpc
from cryptography.hazmat.primitives.asymmetric import ed25519

from pudica.errors import Error
from pudica.keys.base import Bytes, Key
from pudica.v1 import operations_pb2

_MAX_REQUEST_MIB = 4
_DATA_FIELD_BYTES = 5  # The tag and the length of a message that nearly fills a request.


class Ed25519Key(Key, ed25519.Ed25519PrivateKey):
    """Signs with Ed25519, Ed25519ctx or Ed25519ph. A message's signature differs each time."""

    def public_key(self) -> ed25519.Ed25519PublicKey:
        return cast(ed25519.Ed25519PublicKey, self._public)

    def private_bytes_raw(self) -> NoReturn:
        self.private_numbers()

    def sign(self, data: Bytes, *, context: bytes = b"") -> bytes:
        """Sends the daemon the whole message. A context that is not empty selects Ed25519ctx."""
        request = operations_pb2.SignRequest(key=self._reference, ed25519_context=context)
        if (
            request.ByteSize() + _DATA_FIELD_BYTES + memoryview(data).nbytes
            > _MAX_REQUEST_MIB << 20
        ):
            raise Error(
                "Ed25519 signs the whole message, and this one does not fit in a request of"
                f" {_MAX_REQUEST_MIB} MiB; give its SHA-512 to sign_prehashed(), for Ed25519ph",
                grpc.StatusCode.RESOURCE_EXHAUSTED,
                "TOO_LARGE",
            )
        request.data = bytes(data)
        return self._sign(request)

    def sign_prehashed(self, digest: Bytes, *, context: bytes = b"") -> bytes:
        """Signs a message's SHA-512. The signature verifies only as Ed25519ph."""
        request = operations_pb2.SignRequest(
            key=self._reference,
            digest=memoryview(digest).tobytes(),
            ed25519ph=True,
            ed25519_context=context,
        )
        return self._sign(request)
