"""Works out a store's secrets from its file and its passphrase."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet

from leak.needles import Needles
from leak.records import Plain


def fields_of(message: bytes) -> dict[int, Any]:
    """By their numbers in stored.proto; the first of each."""
    fields = list(UnknownFieldSet(Empty.FromString(message)))
    return {field.field_number: field.data for field in reversed(fields)}


def hkdf(key: bytes, salt: bytes, info: bytes, size: int = 32) -> bytes:
    return HKDF(SHA256(), size, salt, info).derive(key)


def open_first_slot(header: dict[int, Any], passphrase: bytes) -> tuple[bytes, bytes]:
    """Returns the master key, and the keys on the way to it."""
    lock = fields_of(fields_of(header[4])[1])
    salt, cost = lock[2], fields_of(lock[3])
    argon2 = Argon2id(salt=salt, length=32, memory_cost=cost[1], iterations=cost[2], lanes=cost[3])
    return open_slot(header, argon2.derive(passphrase))


def open_slot(header: dict[int, Any], root: bytes) -> tuple[bytes, bytes]:
    """The same, from a secret that needs no stretching."""
    store_id, master_info, slot = header[1], header[3], fields_of(header[4])
    lock_bytes, ephemeral_key, wrapped = slot[1], slot[2], slot[3]
    salt = fields_of(lock_bytes)[2]
    slot_keys = hkdf(root, salt, b"pudica slot", 64)
    private_key = X25519PrivateKey.from_private_bytes(slot_keys[:32])
    agreed = private_key.exchange(X25519PublicKey.from_public_bytes(ephemeral_key))
    wrapping_key = hkdf(agreed + slot_keys[32:], ephemeral_key, b"pudica slot wrap")
    master_key = AESGCM(wrapping_key).decrypt(
        bytes(12), wrapped, store_id + master_info + lock_bytes
    )
    return master_key, root + slot_keys + agreed + wrapping_key


def add_store(needles: Needles, database: Path, passphrase: bytes) -> list[Plain]:
    """Adds the passphrase of the first slot and all that it unlocks. Returns the sealed keys."""
    with contextlib.closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True)) as connection:
        entries = dict(connection.execute("SELECT name, value FROM entries"))
    header = fields_of(entries[b"header"])
    store_id, ephemeral_key = header[1], fields_of(header[4])[2]
    master_key, slot_keys = open_first_slot(header, passphrase)

    needles.add_bytes("passphrase", passphrase)
    needles.add_aes_keys("slot key", slot_keys)
    needles.add_master_key(master_key)
    needles.add_aes_keys(
        "derived key: escrow", hkdf(master_key, ephemeral_key, b"pudica slot escrow")
    )
    needles.add_bytes("derived key: backup", hkdf(master_key, store_id, b"pudica backup key"))
    return needles.add_all_named_in(b"".join(entries.values()))
