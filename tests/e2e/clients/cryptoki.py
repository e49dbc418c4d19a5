"""The PKCS#11 module through ctypes, with nothing in between to hide a length or a return value.

`ck` holds the standard's constants: ck.CKA_LABEL.
"""

import contextlib
import ctypes
import os
import re
import struct
import types
from pathlib import Path
from unittest import mock

import pytest
from support.daemon import BUILD

MODULE = BUILD / "lib/libpudica-pkcs11.so"
UNAVAILABLE = 2**64 - 1
_CONSTANTS = {
    name: int(value, 0)
    for name, value in re.findall(
        r"#define (CK[A-Z]_\w+) (0x[0-9A-Fa-f]+|\d+)U?L?\s",
        Path("/usr/include/nss/pkcs11t.h").read_text(),
    )
}
P256 = bytes.fromhex("06082a8648ce3d030107")
ck = types.SimpleNamespace(
    **{**_CONSTANTS, "CKA_ALLOWED_MECHANISMS": 0x40000600, "CKA_UNIQUE_ID": 4}
)
_RESULTS = {value: name for name, value in _CONSTANTS.items() if name.startswith("CKR_")}


class Failed(Exception):
    """Its argument is the name of the return value."""


def fails(name):
    return pytest.raises(Failed, match=f"^{name}$")


class Triple(ctypes.Structure):
    """CK_ATTRIBUTE and CK_MECHANISM."""

    _fields_ = [("type", ctypes.c_ulong), ("value", ctypes.c_char_p), ("size", ctypes.c_ulong)]


def encode(value):
    if isinstance(value, bool):
        return bytes([value])
    if isinstance(value, int):
        return struct.pack("L", value)
    return value.encode() if isinstance(value, str) else value


def template(**attributes):
    """The two arguments for a template: template(LABEL="a", SIGN=True)."""
    values = {getattr(ck, f"CKA_{name}"): encode(value) for name, value in attributes.items()}
    triples = [Triple(kind, value, len(value)) for kind, value in values.items()]
    return (Triple * len(triples))(*triples), len(triples)


def mechanism(name, parameters=b""):
    return ctypes.pointer(Triple(getattr(ck, f"CKM_{name}"), parameters or None, len(parameters)))


def _hashes(name, mgf1):
    return getattr(ck, f"CKM_{name}".replace("SHA1", "SHA_1")), getattr(ck, f"CKG_MGF1_{mgf1}")


def pss(name, hash_name, salt, mgf1=None):
    return mechanism(name, struct.pack("3L", *_hashes(hash_name, mgf1 or hash_name), salt))


def oaep(hash_name, mgf1=None, label=b""):
    text = ctypes.create_string_buffer(label)
    source = ck.CKZ_DATA_SPECIFIED, ctypes.addressof(text), len(label)
    made = mechanism(
        "RSA_PKCS_OAEP", struct.pack("5L", *_hashes(hash_name, mgf1 or hash_name), *source)
    )
    made.keep_alive = text
    return made


def eddsa(prehash, context=b""):
    text = ctypes.create_string_buffer(context)
    made = mechanism("EDDSA", struct.pack("?LP", prehash, len(context), ctypes.addressof(text)))
    made.keep_alive = text
    return made


def call(function, *arguments):
    converted = [ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments]
    if result := getattr(ctypes.CDLL(MODULE), f"C_{function}")(*converted):
        raise Failed(_RESULTS[result])


def number():
    return ctypes.pointer(ctypes.c_ulong())


class Session:
    """session.SignInit(...) calls C_SignInit with the session's handle first."""

    def __init__(self, flags=ck.CKF_RW_SESSION):
        call("OpenSession", 0, ck.CKF_SERIAL_SESSION | flags, None, None, handle := number())
        self.handle = handle[0]

    def __getattr__(self, function):
        return lambda *arguments: call(function, self.handle, *arguments)

    def find(self, **attributes):
        self.FindObjectsInit(*template(**attributes))
        found, batch, count = [], (ctypes.c_ulong * 2)(), number()
        while self.FindObjects(batch, len(batch), count) or count[0]:
            found += batch[: count[0]]
        self.FindObjectsFinal()
        return found

    def pair(self, label):
        """The private and the public key."""
        [private] = self.find(CLASS=ck.CKO_PRIVATE_KEY, LABEL=label)
        [public] = self.find(CLASS=ck.CKO_PUBLIC_KEY, LABEL=label)
        return private, public

    def get(self, handle, name):
        slot = Triple(getattr(ck, f"CKA_{name}"))
        self.GetAttributeValue(handle, ctypes.byref(slot), 1)
        value = ctypes.create_string_buffer(slot.size)
        slot.value = ctypes.addressof(value)
        self.GetAttributeValue(handle, ctypes.byref(slot), 1)
        return value.raw

    def has(self, handle, **attributes):
        return {name: self.get(handle, name) for name in attributes} == {
            name: encode(value) for name, value in attributes.items()
        }

    def output(self, function, *arguments):
        """Asks for the length, then for the result."""
        getattr(self, function)(*arguments, None, size := number())
        buffer = ctypes.create_string_buffer(size[0])
        getattr(self, function)(*arguments, buffer, size)
        return buffer.raw[: size[0]]

    def run(self, function, how, key, data):
        """A whole Sign, Encrypt or Decrypt."""
        getattr(self, f"{function}Init")(how, key)
        return self.output(function, data, len(data))

    def verify(self, how, key, data, signature):
        self.VerifyInit(how, key)
        self.Verify(data, len(data), signature, len(signature))

    def create(self, **attributes):
        self.CreateObject(*template(**attributes), handle := number())
        return handle[0]

    def copy(self, original, **attributes):
        self.CopyObject(original, *template(**attributes), handle := number())
        return handle[0]

    def generate_ec(self, **private):
        return self.generate("EC_KEY_PAIR_GEN", {"EC_PARAMS": P256}, **{"TOKEN": True, **private})

    def generate(self, name, public, **private):
        handles = number(), number()
        self.GenerateKeyPair(mechanism(name), *template(**public), *template(**private), *handles)
        return handles[1][0], handles[0][0]


@contextlib.contextmanager
def initialized(endpoint, **settings):
    """Gives a session. Settings are as in client.toml."""
    settings = {"endpoint": endpoint, "timeout": 120, "pkcs11_log": "stderr", **settings}
    variables = {f"PUDICA_{name.upper()}": str(value) for name, value in settings.items()}
    with mock.patch.dict(os.environ, variables):
        call("Initialize", None)
    try:
        yield Session()
    finally:
        call("Finalize", None)
