"""ECDSA keys, on any curve that `cryptography` knows."""

from typing import NoReturn, cast

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec

from pudica.keys.base import Bytes, Key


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
