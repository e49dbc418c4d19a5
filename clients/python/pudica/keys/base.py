"""What the keys of every algorithm share."""

from collections.abc import Mapping
from typing import Any, NoReturn, Self

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import utils

from pudica.transport import Transport
from pudica.v1 import keys_pb2, operations_pb2

Algorithm = hashes.HashAlgorithm | utils.Prehashed
Bytes = bytes | bytearray | memoryview

_HASHES: Mapping[str, operations_pb2.Hash] = {
    "sha1": operations_pb2.HASH_SHA1,
    "sha224": operations_pb2.HASH_SHA224,
    "sha256": operations_pb2.HASH_SHA256,
    "sha384": operations_pb2.HASH_SHA384,
    "sha512": operations_pb2.HASH_SHA512,
}


def hash_number(algorithm: Algorithm) -> operations_pb2.Hash:
    name = (algorithm._algorithm if isinstance(algorithm, utils.Prehashed) else algorithm).name
    if name not in _HASHES:
        raise UnsupportedAlgorithm(f"Pudica takes SHA-1 and SHA-2, not {name}")
    return _HASHES[name]


def _digest(data: Bytes, algorithm: Algorithm) -> bytes:
    if isinstance(algorithm, utils.Prehashed):
        if len(data) != algorithm.digest_size:
            raise ValueError(f"the digest must have {algorithm.digest_size} bytes")
        return bytes(data)
    hasher = hashes.Hash(algorithm)
    hasher.update(data)
    return hasher.finalize()


class Key:
    """A private key in the daemon. It stays bound to one key, even if that key's label moves."""

    def __init__(self, transport: Transport, description: keys_pb2.Key) -> None:
        self.id: str = description.id
        self.uid: str = description.uid
        self.label: str = description.label
        self.type: str = description.type
        self._transport = transport
        self._chain = tuple(description.certificate_chain)
        self._reference = keys_pb2.KeyRef(id=self.id, uid=self.uid)
        self._public = serialization.load_der_public_key(description.public_key)

    def __repr__(self) -> str:
        return f"<pudica.{type(self).__name__} {self.id} ({self.type})>"

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        return self

    @property
    def certificate_chain(self) -> list[x509.Certificate]:
        """The key's own certificate first, as the daemon had them when the key was fetched."""
        return [x509.load_der_x509_certificate(der) for der in self._chain]

    def private_numbers(self) -> NoReturn:
        raise TypeError("a Pudica key cannot be exported")

    def private_bytes(self, *arguments: object, **options: object) -> NoReturn:
        self.private_numbers()

    def _request(self, data: Bytes, algorithm: Algorithm) -> operations_pb2.SignRequest:
        return operations_pb2.SignRequest(
            key=self._reference, hash=hash_number(algorithm), digest=_digest(data, algorithm)
        )

    def _sign(self, request: operations_pb2.SignRequest) -> bytes:
        return self._transport.call("Sign", request, operations_pb2.SignResponse).signature
