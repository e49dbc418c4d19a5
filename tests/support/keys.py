"""Brings keys into a daemon, and checks what they sign."""

import secrets

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding
from leak import records


def envelope_for(api, plain):
    """An envelope of a records.Plain, for this daemon."""
    numbers = serialization.load_der_public_key(api.GetImportKey().public_key).public_numbers()
    public = b"".join(n.to_bytes(records.KEM_SIZE, "little") for n in (numbers.n, numbers.e))
    recipient = records.Plain(records.SHAPES["rsa-3072"], public, {})
    return records.envelope(plain, recipient, secrets.randbelow(numbers.n), secrets.token_bytes(16))


def import_key(api, key_id, private_key, **fields):
    envelope = envelope_for(api, records.plain_of(private_key))
    return api.ImportKey(id=key_id, envelope=envelope, **fields).key


def verify(key, signature, data):
    """For a pb.Key and a signature made with Sign's defaults."""
    public = serialization.load_der_public_key(key.public_key)
    if key.type.startswith("rsa"):
        public.verify(signature, data, padding.PKCS1v15(), hashes.SHA256())
    elif key.type == "ed25519":
        public.verify(signature, data)
    else:
        public.verify(signature, data, ec.ECDSA(hashes.SHA256()))
