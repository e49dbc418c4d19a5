"""RSA keys."""

from typing import cast

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import padding as paddings
from cryptography.hazmat.primitives.asymmetric import rsa

from pudica.errors import Error
from pudica.keys.base import Algorithm, Bytes, Key, hash_number
from pudica.v1 import operations_pb2


def _mgf1_hash(padding: paddings.PSS | paddings.OAEP) -> operations_pb2.Hash:
    return hash_number(padding._mgf._algorithm)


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
            hash=hash_number(padding._algorithm),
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
