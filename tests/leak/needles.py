"""The secrets that a scan looks for, and how each is worked out from those already known."""

import hashlib
import math
import re
from collections.abc import Iterable
from mmap import mmap
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from leak import edwards, forms, records
from leak.records import Plain, PrivateKey

RECORD = re.compile(rb"PDKR\x01[\x01-\x03][\x01-\x09]\x00{5}.{20}", re.DOTALL)
ENVELOPE = re.compile(rb"PDKE\x01\x00{11}.{32}(.{384})(PDKR\x01\x01.{26})", re.DOTALL)
# The KDF's input, which is public, as the engine leaves it in memory.
DERIVATION = re.compile(
    rb"(pausing|blinder|newkeys|ecnonce)\x00((?:.{16}){1,8}?)\x00\x00\x02\x00", re.DOTALL
)
CURVES = [records.SHAPES[name] for name in records.CURVE_TYPES]
KEY_TAG = slice(32, 48)  # in a nonce's context, between a seed and the digest
LONGEST_RECORD = records.SHAPES["rsa-4096"].record_size


class Needles:
    """A name is "KIND" or "KIND: which", and a finding adds " (form)"."""

    def __init__(self) -> None:
        self._lines: dict[bytes, str] = {}
        self.master_keys: list[bytes] = []
        self._import_keys: list[Plain] = []
        self._primes: dict[int, int] = {}  # each with its field size
        self._shapes: dict[bytes, records.Shape] = {}  # by a record's tag
        self.samples: dict[str, bytes] = {}  # the first form of the first secret of each kind

    def write(self, path: Path) -> Path:
        with path.open("w") as file:
            file.writelines(self._lines.values())
        return path

    def _add(self, name: str, all_forms: Iterable[forms.Form]) -> None:
        for form, content, size in all_forms:
            if len(content) >= size:
                self.samples.setdefault(name.partition(":")[0], content)
                self._lines.setdefault(content, f"{size} {content.hex()} {name} ({form})\n")

    def add_bytes(self, name: str, secret: bytes) -> None:
        if len(secret) < forms.FRAGMENT_SIZE:
            raise ValueError(f"{name} is shorter than a fragment, so no scan could find it")
        self._add(name, forms.byte_forms(secret))

    def add_number(self, name: str, number: int) -> None:
        self._add(name, forms.number_forms(number))

    def add_montgomery_forms(self, name: str, number: int, modulus: int, field_size: int) -> None:
        self._add(name, forms.montgomery_forms(number, modulus, field_size))

    def add_residue(self, name: str, number: int, modulus: int, field_size: int) -> None:
        self.add_number(name, number)
        self.add_montgomery_forms(name, number, modulus, field_size)

    def add_aes_keys(self, name: str, keys: bytes) -> None:
        for start in range(0, len(keys), 32):
            key = keys[start : start + 32]
            self.add_bytes(name, key)
            self._add(name, [forms.Form("round keys", forms.key_schedule(key)[32:])])

    def add_master_key(self, key: bytes) -> None:
        self.master_keys.append(key)
        self.add_aes_keys("master key", key)
        # The first block under this label is the public check value.
        self.add_bytes("derived key: check", records.derive(key, b"checked")[16:])
        self.add_aes_keys("derived key: store", records.derive(key, b"storage"))

    def add_private_key(self, name: str, key: PrivateKey | Plain) -> None:
        plain = key if isinstance(key, Plain) else records.plain_of(key)
        size, values = plain.shape.field_size, plain.private
        if isinstance(key, Ed25519PrivateKey):
            self._add_seed(name, key.private_bytes_raw())
        if order := plain.shape.order:
            # A scalar that was expanded from a seed exceeds the order.
            for d in {values["d"], values["d"] % order}:
                self.add_residue(f"private key: {name}, d", d, order, size)
            return
        p, q = values["p"], values["q"]
        for field, value in values.items():
            modulus = q if field in ("p", "dq", "hq") else p
            self.add_residue(f"private key: {name}, {field}", value, modulus, size)
        for totient in ((p - 1) * (q - 1), math.lcm(p - 1, q - 1)):
            d = pow(plain.public(1), -1, totient)
            self.add_number(f"private key: {name}, d", d)
        # The constants of Montgomery arithmetic give a prime away as surely as the prime itself.
        for prime in (p, q):
            self._primes[prime] = size
            for constant in (1, *forms.radixes(size)):
                self.add_montgomery_forms(
                    f"private key: {name}, a power of R", constant, prime, size
                )

    def _add_seed(self, name: str, seed: bytes) -> None:
        """No record holds these. The hash's first half is the scalar, but for five bits."""
        digest = hashlib.sha512(seed).digest()
        for full_name, secret in (
            (f"seed: {name}", seed),
            (f"private key: {name}, unclamped", digest[: edwards.SIZE]),
            (f"seed's prefix: {name}", digest[edwards.SIZE :]),
        ):
            self._add(full_name, [*forms.byte_forms(secret), forms.hash_words(secret)])

    def add_nonce(self, nonce: int, shape: records.Shape) -> None:
        self.add_residue("nonce", nonce, shape.order, shape.field_size)
        inverse = pow(nonce, -1, shape.order)
        self.add_residue("nonce: inverted", inverse, shape.order, shape.field_size)

    def add_signature(self, key: PrivateKey | Plain, signed: bytes, signature: bytes) -> int:
        """Works out the nonce, and returns it. ECDSA has signed a digest, and EdDSA a message."""
        plain = key if isinstance(key, Plain) else records.plain_of(key)
        shape, d = plain.shape, plain.private["d"]
        if shape.ecdsa:
            r, s = decode_dss_signature(signature)
            number = int.from_bytes(signed) >> max(8 * len(signed) - shape.order.bit_length(), 0)
            nonce = (number + r * d) * pow(s, -1, shape.order) % shape.order
        else:
            challenge = edwards.challenge(signature[: edwards.SIZE], plain.point, signed)
            s = int.from_bytes(signature[edwards.SIZE :], "little")
            nonce = (s - challenge * d) % shape.order
        self.add_nonce(nonce, shape)
        if shape.low_s:  # Nothing says whether s was negated.
            self.add_nonce(shape.order - nonce, shape)
        return nonce

    def add_derivation(self, label: bytes, context: bytes) -> None:
        """A key that lasts for one operation, and the secret bytes drawn from it."""
        for master_key in self.master_keys:
            keys = records.derive(master_key, label, context)
            self._add(f"derived key: {label.decode()}", [forms.Form("bytes", keys[:32])])
            if label == b"blinder":
                drawn = records.ctr(keys, bytes(256))
                self._add("blinding value", forms.limb_forms(int.from_bytes(drawn, "little")))
                self._add_reduced_blinding(drawn)
            elif label == b"newkeys":
                for curve in CURVES:
                    self._add_halves("private key: unreduced", keys, curve)
            elif label == b"ecnonce":
                known = self._shapes.get(context[KEY_TAG])
                for curve in [known] if known else CURVES:
                    self._add_halves("nonce: unreduced", keys, curve)
                    self.add_nonce(records.scalar_of(keys, curve), curve)

    def _add_halves(self, name: str, keys: bytes, curve: records.Shape) -> None:
        drawn = records.ctr(keys, bytes(2 * curve.field_size))
        for half in divmod(int.from_bytes(drawn, "little"), 1 << 8 * curve.field_size):
            self._add(name, forms.limb_forms(half))

    def _add_reduced_blinding(self, drawn: bytes) -> None:
        """Nothing says which key it served, so it is taken modulo each prime known so far."""
        for prime, size in self._primes.items():
            number = int.from_bytes(drawn[:size], "little")
            portable, registers = (number * radix % prime for radix in forms.radixes(size))
            in_words = forms.Form("Montgomery, 64-bit limbs", portable.to_bytes(size, "little"))
            self._add("blinding value", [in_words, forms.single_limbs(forms.limbs_of(registers))])

    def add_record(self, record: bytes) -> Plain | None:
        """Adds what the record holds and the keys that seal it, if a known master key opens it."""
        for master_key in self.master_keys:
            plain = records.unseal(record, master_key)
            if plain is None:
                continue
            _, _, purpose, _, _, identifier = records.HEADER.unpack_from(record)
            self._shapes[record[: plain.shape.record_size][-records.TAG_SIZE :]] = plain.shape
            self.add_aes_keys("derived key: record", records.keys_of(record, master_key))
            if purpose == records.NEXT_MASTER:
                self.add_master_key(plain.private["key"].to_bytes(32, "little"))
            else:
                self.add_private_key(f"record {identifier.hex()[:8]}", plain)
            if purpose == records.IMPORT_KEY and plain not in self._import_keys:
                self._import_keys.append(plain)
            return plain
        return None

    def add_envelope(self, wrapped: bytes, record_header: bytes) -> None:
        for import_key in self._import_keys:
            z = records.private_power(import_key, int.from_bytes(wrapped, "little"))
            root = records.transport_key(z)
            self.add_number("transport key: z", z)
            self.add_aes_keys("transport key", root + records.keys_of(record_header, root))

    def add_all_named_in(self, memory: bytes | mmap) -> list[Plain]:
        """Adds what the master key makes of each record, envelope and KDF input in these bytes.

        Returns the contents of the records.
        """
        opened: dict[bytes, Plain] = {}
        for match in RECORD.finditer(memory):
            record = memory[match.start() : match.start() + LONGEST_RECORD]
            if match[0] not in opened and (plain := self.add_record(record)):
                opened[match[0]] = plain
        for wrapped, record_header in set(ENVELOPE.findall(memory)):
            self.add_envelope(wrapped, record_header)
        for label, context in set(DERIVATION.findall(memory)):
            self.add_derivation(label, context)
        return list(opened.values())
