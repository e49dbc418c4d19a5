"""Private keys whose operations run in the daemon."""

from collections.abc import Mapping
from typing import Any, NoReturn, Self, cast

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa, utils
from cryptography.hazmat.primitives.asymmetric import padding as paddings

from pudica.errors import Error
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


def _hash(algorithm: Algorithm) -> operations_pb2.Hash:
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


def _mgf1_hash(padding: paddings.PSS | paddings.OAEP) -> operations_pb2.Hash:
    return _hash(padding._mgf._algorithm)


class Key:
    """What RSA and EC keys share. It stays bound to one key, even if that key's label moves."""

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
            key=self._reference, hash=_hash(algorithm), digest=_digest(data, algorithm)
        )

    def _sign(self, request: operations_pb2.SignRequest) -> bytes:
        return self._transport.call("Sign", request, operations_pb2.SignResponse).signature


class RsaKey(Key, rsa.RSAPrivateKey):
    """Signs with PKCS#1 v1.5 or PSS, and decrypts OAEP if the key is allowed to."""

    @property
    def key_size(self) -> int:
        return self.public_key().key_size

    def public_key(self) -> rsa.RSAPublicKey:
        return cast(rsa.RSAPublicKey, self._public)

    def sign(self, data: Bytes, padding: paddings.AsymmetricPadding, algorithm: object) -> bytes:
        if not isinstance(algorithm, Algorithm):
            raise UnsupportedAlgorithm("name a hash, or Prehashed")
        request = self._request(data, algorithm)
        if isinstance(padding, paddings.PSS):
            request.padding = operations_pb2.PADDING_PSS
            request.mgf1_hash = _mgf1_hash(padding)
            salt = padding._salt_length
            if salt is paddings.PSS.MAX_LENGTH:
                request.pss_salt_length = (self.key_size + 6) // 8 - len(request.digest) - 2
            elif isinstance(salt, int):
                request.pss_salt_length = salt
            elif salt is not paddings.PSS.DIGEST_LENGTH:
                raise ValueError("PSS.AUTO is for verifying only")
        elif not isinstance(padding, paddings.PKCS1v15):
            raise UnsupportedAlgorithm(f"Pudica does not sign with {padding.name}")
        return self._sign(request)

    def decrypt(self, ciphertext: bytes, padding: paddings.AsymmetricPadding) -> bytes:
        if not isinstance(padding, paddings.OAEP):
            raise UnsupportedAlgorithm("Pudica decrypts OAEP only")
        request = operations_pb2.DecryptRequest(
            key=self._reference,
            ciphertext=ciphertext,
            hash=_hash(padding._algorithm),
            mgf1_hash=_mgf1_hash(padding),
            oaep_label=padding._label,
        )
        try:
            return self._transport.call(
                "Decrypt", request, operations_pb2.DecryptResponse
            ).plaintext
        except Error as error:
            if error.reason == "DECRYPTION_FAILED":  # As a local key reports it.
                raise ValueError("decryption failed") from error
            raise


class EcKey(Key, ec.EllipticCurvePrivateKey):
    """Signs with ECDSA."""

    @property
    def key_size(self) -> int:
        return self.curve.key_size

    @property
    def curve(self) -> ec.EllipticCurve:
        return self.public_key().curve

    def public_key(self) -> ec.EllipticCurvePublicKey:
        return cast(ec.EllipticCurvePublicKey, self._public)

    def sign(self, data: Bytes, signature_algorithm: ec.EllipticCurveSignatureAlgorithm) -> bytes:
        if getattr(signature_algorithm, "deterministic_signing", False):
            raise UnsupportedAlgorithm("Pudica's ECDSA is not deterministic")
        return self._sign(self._request(data, signature_algorithm.algorithm))

    def exchange(self, algorithm: ec.ECDH, peer_public_key: ec.EllipticCurvePublicKey) -> NoReturn:
        raise UnsupportedAlgorithm("Pudica's EC keys only sign")
