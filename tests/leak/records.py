"""Sealed records and envelopes, written from the engine's record.h and sharing no code with it."""

import struct
from dataclasses import dataclass

from cryptography.hazmat.primitives import cmac as cmac_module
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from leak import edwards

PrivateKey = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey

SIGNING_KEY, IMPORT_KEY, NEXT_MASTER = 1, 2, 3
LABELS = {SIGNING_KEY: b"signing", IMPORT_KEY: b"imports", NEXT_MASTER: b"rotates"}
HEADER = struct.Struct("<4sBBB5xI16s")
TAG_SIZE = 16
ENVELOPE_HEADER_SIZE = 48
KEM_SIZE = 384


@dataclass(frozen=True)
class Shape:
    number: int
    field_size: int
    public_fields: int
    private_names: tuple[str, ...]
    order: int = 0  # of the curve, if it is one
    ecdsa: ec.EllipticCurve | None = None
    low_s: bool = False

    @property
    def scalar_size(self) -> int:
        return (self.order.bit_length() + 7) // 8

    @property
    def private_offset(self) -> int:
        return HEADER.size + self.public_fields * self.field_size

    @property
    def record_size(self) -> int:
        return self.private_offset + len(self.private_names) * self.field_size + TAG_SIZE


def _ecdsa(number: int, field_size: int, curve: ec.EllipticCurve, low_s: bool = False) -> Shape:
    return Shape(number, field_size, 2, ("d",), curve.group_order, curve, low_s)


RSA_NAMES = ("p", "q", "dp", "dq", "hp", "hq", "qinv")
SHAPES = {
    "rsa-2048": Shape(1, 128, 4, RSA_NAMES),
    "rsa-3072": Shape(2, 192, 4, RSA_NAMES),
    "rsa-4096": Shape(3, 256, 4, RSA_NAMES),
    "p256": _ecdsa(4, 32, ec.SECP256R1()),
    "p384": _ecdsa(5, 48, ec.SECP384R1()),
    "p521": _ecdsa(7, 80, ec.SECP521R1()),
    "secp256k1": _ecdsa(8, 32, ec.SECP256K1(), low_s=True),
    "ed25519": Shape(9, 32, 2, ("d",), edwards.ORDER),
    "master": Shape(6, 32, 1, ("key",)),
}
KEY_TYPES = [name for name in SHAPES if name != "master"]
CURVE_TYPES = [name for name in KEY_TYPES if SHAPES[name].order]
ECDSA_TYPES = [name for name in KEY_TYPES if SHAPES[name].ecdsa]
RSA_TYPES = [name for name in KEY_TYPES if name not in CURVE_TYPES]


@dataclass(frozen=True)
class Plain:
    """What a record holds."""

    shape: Shape
    public_part: bytes
    private: dict[str, int]

    def public(self, half: int) -> int:
        """n or e of an RSA key, x or y of an EC key."""
        size = len(self.public_part) // 2
        return int.from_bytes(self.public_part[half * size : (half + 1) * size], "little")

    @property
    def point(self) -> tuple[int, int]:
        return self.public(0), self.public(1)


def cmac(key: bytes, message: bytes) -> bytes:
    state = cmac_module.CMAC(algorithms.AES(key))
    state.update(message)
    return state.finalize()


def derive(root: bytes, label: bytes, context: bytes = bytes(16)) -> bytes:
    """A cipher key followed by a MAC key."""
    fixed = label + b"\0" + context + (512).to_bytes(4, "big")
    return b"".join(cmac(root, block.to_bytes(4, "big") + fixed) for block in range(1, 5))


def ctr(keys: bytes, text: bytes) -> bytes:
    return Cipher(algorithms.AES(keys[:32]), modes.CTR(bytes(16))).encryptor().update(text)


def scalar_of(keys: bytes, curve: Shape) -> int:
    """The nonce or new key that the engine draws from derived keys."""
    return int.from_bytes(ctr(keys, bytes(2 * curve.field_size)), "little") % curve.order


def master_info(master_key: bytes, epoch: int) -> bytes:
    return derive(master_key, b"checked")[:16] + epoch.to_bytes(16, "little")


def curve_key(shape: Shape, scalar: int) -> Plain:
    if shape.ecdsa:
        numbers = ec.derive_private_key(scalar, shape.ecdsa).public_key().public_numbers()
        point = numbers.x, numbers.y
    else:
        point = edwards.times_base(scalar)
    public = b"".join(n.to_bytes(shape.field_size, "little") for n in point)
    return Plain(shape, public, {"d": scalar})


def rsa_key(p: int, q: int, e: int) -> Plain:
    shapes = (SHAPES[name] for name in RSA_TYPES)
    shape = next(s for s in shapes if max(p, q).bit_length() <= 8 * s.field_size)
    helper = 1 << 24 * shape.field_size
    values = (p, q, pow(e, -1, p - 1), pow(e, -1, q - 1), helper % p, helper % q, pow(q, -1, p))
    public = b"".join(n.to_bytes(2 * shape.field_size, "little") for n in (p * q, e))
    return Plain(shape, public, dict(zip(RSA_NAMES, values, strict=True)))


def plain_of(key: PrivateKey) -> Plain:
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return curve_key(SHAPES["ed25519"], edwards.scalar_of(key.private_bytes_raw()))
    if isinstance(key, ec.EllipticCurvePrivateKey):
        shape = next(s for s in SHAPES.values() if s.ecdsa and s.ecdsa.name == key.curve.name)
        return curve_key(shape, key.private_numbers().private_value)
    numbers = key.private_numbers()
    return rsa_key(numbers.p, numbers.q, numbers.public_numbers.e)


def seal(plain: Plain, root: bytes, purpose: int, epoch: int, identifier: bytes) -> bytes:
    keys = derive(root, LABELS[purpose], identifier)
    private = b"".join(n.to_bytes(plain.shape.field_size, "little") for n in plain.private.values())
    header = HEADER.pack(b"PDKR", 1, purpose, plain.shape.number, epoch, identifier)
    body = header + plain.public_part + ctr(keys, private)
    return body + cmac(keys[32:], body)


def keys_of(record: bytes, root: bytes) -> bytes:
    _, _, purpose, _, _, identifier = HEADER.unpack_from(record)
    return derive(root, LABELS[purpose], identifier)


def unseal(record: bytes, root: bytes) -> Plain | None:
    """Opens the record that these bytes begin with, if it is authentic under `root`."""
    shape = next(s for s in SHAPES.values() if s.number == HEADER.unpack_from(record)[3])
    keys = keys_of(record, root)
    body = record[: shape.record_size - TAG_SIZE]
    if cmac(keys[32:], body) != record[len(body) : shape.record_size]:
        return None
    private, size = ctr(keys, body[shape.private_offset :]), shape.field_size
    values = {
        name: int.from_bytes(private[i * size : (i + 1) * size], "little")
        for i, name in enumerate(shape.private_names)
    }
    return Plain(shape, body[HEADER.size : shape.private_offset], values)


def private_power(key: Plain, number: int) -> int:
    """number^d mod n."""
    p, q, dp, dq, _, _, qinv = key.private.values()
    of_q = pow(number, dq, q)
    return of_q + q * ((pow(number, dp, p) - of_q) * qinv % p)


def transport_key(z: int) -> bytes:
    body = z.to_bytes(KEM_SIZE, "little")
    return b"".join(cmac(bytes(32), half.to_bytes(16, "little") + body) for half in (1, 2))


def envelope(plain: Plain, import_key: Plain, z: int, identifier: bytes) -> bytes:
    """The recipient's hash is left zero: the engine does not read it."""
    wrapped = pow(z, import_key.public(1), import_key.public(0)).to_bytes(KEM_SIZE, "little")
    record = seal(plain, transport_key(z), SIGNING_KEY, 0, identifier)
    return b"PDKE\1".ljust(ENVELOPE_HEADER_SIZE, b"\0") + wrapped + record
