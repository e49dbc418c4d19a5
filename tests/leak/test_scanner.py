"""The scanner finds each form of each kind of secret, wherever it lies, and nothing else."""

import base64
import hashlib
import random
import struct
import subprocess
import sys
import time

import pytest
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from support.daemon import wait_for

from leak import edwards, forms, records
from leak.keys import key_of, pem_of
from leak.needles import Needles
from leak.scan import Recording, search_dump

MASTER_KEY = random.Random(1).randbytes(32)
ROOM = 4096
MARGIN = 64


@pytest.fixture
def noise():
    """The same for a test whichever others ran before it."""
    return random.Random(2)


@pytest.fixture
def search(tmp_path, noise):
    def surrounded(piece):
        """Noise that happens to continue a secret makes a finding start before its piece."""
        return noise.randbytes(MARGIN) + piece + noise.randbytes(ROOM - MARGIN - len(piece))

    def run(needles, *pieces):
        """Gives each piece a room of noise to lie in, and returns the names found in each."""
        dump = tmp_path / "dump"
        dump.write_bytes(b"".join(map(surrounded, pieces)))
        found = [set() for _ in pieces]
        for finding in search_dump(needles, dump):
            found[finding.address // ROOM].add(finding.name)
        return found

    return run


def knowing_master_key():
    needles = Needles()
    needles.add_master_key(MASTER_KEY)
    return needles


def test_any_sixteen_bytes_at_any_alignment_but_not_fifteen(search):
    windows = [(start, shift) for start in range(17) for shift in range(8)]
    for key, form in ((MASTER_KEY, "bytes"), (MASTER_KEY[::-1], "reversed")):
        whole = [bytes(shift) + key[start : start + 16] for start, shift in windows]
        short = [bytes(8 + shift) + key[start : start + 15] + b"\0" for start, shift in windows]
        assert search(knowing_master_key(), *whole) == [{f"master key ({form})"}] * len(whole)
        assert not any(search(knowing_master_key(), *short))


def test_a_fragment_that_the_noise_continues(search):
    """One piece in 256 has the secret's own byte before it."""
    assert all(search(knowing_master_key(), *[MASTER_KEY[8:24]] * 2000))


def test_base64_of_sixteen_bytes_at_each_alignment(search):
    pieces = [base64.b64encode(bytes(skip) + MASTER_KEY[5:21]) for skip in range(3)]
    assert search(knowing_master_key(), *pieces) == [{"master key (base64)"}] * 3


def test_round_keys(search):
    # The last round key of FIPS 197, appendix C.3.
    assert forms.key_schedule(bytes(range(32)))[-16:].hex() == "24fc79ccbf0979e9371ac23c6d68de36"
    piece = forms.key_schedule(MASTER_KEY)[96:112]
    assert search(knowing_master_key(), piece) == [{"master key (round keys)"}]


@pytest.mark.parametrize("key_type", records.KEY_TYPES)
def test_a_private_key_in_a_file_and_in_each_engine(search, noise, key_type):
    key = key_of(key_type)
    plain = records.plain_of(key)
    size = plain.shape.field_size
    number = plain.private.get("qinv") or plain.private["d"]
    modulus = plain.private.get("p") or plain.shape.order
    lanes = {32: 1, 48: 2, 80: 3, 128: 4, 192: 6, 256: 8}[size]

    def second_vector(value):
        """Limb j lies in vector j % 5 and lane j / 5. Strangers fill the other lanes."""
        limbs = [value >> 52 * (5 * lane + 1) & 2**52 - 1 for lane in range(lanes)]
        return struct.pack("<8Q", *limbs, *(noise.getrandbits(52) for _ in range(8 - lanes)))

    in_registers = (number << 260 * lanes) % modulus
    needles = Needles()
    needles.add_private_key("k", key)
    public, *private = search(
        needles,
        plain.public_part + bytes(64),
        pem_of(key),
        number.to_bytes(size, "little")[8:24],
        ((number << 8 * size) % modulus).to_bytes(size, "little")[8:24],
        second_vector(number),
        second_vector(in_registers),
        second_vector(in_registers + modulus),
    )
    assert not public
    assert all(private), private


def test_the_zeros_that_fill_a_field_are_no_fragment(search):
    needles = Needles()
    needles.add_private_key("k", key_of("p521"))
    pieces = [bytes([low, high]) + bytes(30) for low in range(256) for high in (0, 1)]
    assert not any(search(needles, *pieces))


def test_an_ed25519_seed_and_both_halves_of_its_hash(search):
    seed = key_of("ed25519").private_bytes_raw()
    digest = hashlib.sha512(seed).digest()
    needles = Needles()
    needles.add_private_key("k", key_of("ed25519"))
    secrets = {"seed: k": seed, "private key: k, unclamped": digest[:32]}
    for name, secret in (secrets | {"seed's prefix: k": digest[32:]}).items():
        in_words = secret[7::-1] + secret[15:7:-1]
        plain, hashed = search(needles, secret[:16], in_words)
        assert plain and hashed == {f"{name} (SHA-512 words)"}


@pytest.mark.parametrize("key_type", records.ECDSA_TYPES)
def test_an_ecdsa_nonce_is_worked_out_from_its_signature(search, key_type):
    key, shape = key_of(key_type), records.SHAPES[key_type]
    signature = key.sign(b"text", ec.ECDSA(hashes.SHA512()))
    needles = Needles()
    nonce = needles.add_signature(key, hashlib.sha512(b"text").digest(), signature)
    assert records.curve_key(shape, nonce).public(0) == utils.decode_dss_signature(signature)[0]
    found = search(needles, *(n.to_bytes(80, "little") for n in (nonce, shape.order - nonce)))
    assert found == [{"nonce (reversed)"}, {"nonce (reversed)"} if shape.low_s else set()]


def test_an_ed25519_nonce_is_worked_out_from_its_signature(search):
    key = key_of("ed25519")
    prefix = hashlib.sha512(key.private_bytes_raw()).digest()[32:]
    nonce = int.from_bytes(hashlib.sha512(prefix + b"text").digest(), "little") % edwards.ORDER
    needles = Needles()
    assert needles.add_signature(key, b"text", key.sign(b"text")) == nonce
    assert search(needles, nonce.to_bytes(32, "little")) == [{"nonce (reversed)"}]


def test_secrets_are_worked_out_from_what_memory_says_in_public(search, noise):
    import_key = records.plain_of(key_of("rsa-3072"))
    z, seed = noise.getrandbits(3000), noise.randbytes(32)
    record = records.seal(import_key, MASTER_KEY, records.IMPORT_KEY, 1, noise.randbytes(16))
    envelope = records.envelope(records.plain_of(key_of("p256")), import_key, z, bytes(16))
    needles = knowing_master_key()
    public = envelope + record + b"blinder\0" + seed + b"\0\0\2\0"

    assert needles.add_all_named_in(public) == [import_key]
    blinder = records.derive(MASTER_KEY, b"blinder", seed)
    secrets = {
        "private key": import_key.private["dq"].to_bytes(192, "little"),
        "derived key: record": records.keys_of(record, MASTER_KEY)[32:],
        "derived key: blinder": blinder[:32],
        "blinding value": records.ctr(blinder, bytes(128)),
        "transport key: z": z.to_bytes(384, "little"),
        "transport key": records.transport_key(z),
    }
    *found, in_public = search(needles, *secrets.values(), public)
    assert not in_public
    for name, names in zip(secrets, found, strict=True):
        assert any(each.startswith(name) for each in names), name


# It knows the key only inverted, and shows it across a page boundary, half a fragment at a time.
BRIEF_HOLDER = """
import mmap, sys
inverted = bytes.fromhex(sys.argv[1])
memory = mmap.mmap(-1, 1 << 20, flags=int(sys.argv[2]))
for places in ((), range(8), range(8, 16)):
    for place in places:
        memory[0x7FFF8 + place] = inverted[place] ^ 255
    print(flush=True)
    input()
memory[:] = bytes(len(memory))
print(flush=True)
input()
"""


# Each waits for a line before it starts the holder, so that the recording is there first.
STARTS = {
    "after an exec": ('echo; read -r _; exec "$@"', False),
    "in a grandchild": ('echo; read -r _; ("$@"; true); true', True),
}


@pytest.mark.parametrize(("script", "in_child"), STARTS.values(), ids=STARTS)
@pytest.mark.parametrize("flags", [1, 2], ids=["shared", "private"])
def test_a_recording_keeps_what_a_process_has_since_wiped(tmp_path, flags, script, in_child):
    inverted = bytes(byte ^ 255 for byte in MASTER_KEY).hex()
    command = ["sh", "-c", script, "sh", sys.executable, "-c", BRIEF_HOLDER, inverted, str(flags)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as child:
        child.stdout.readline()
        with Recording(child.pid, tmp_path / "during") as during:
            for _ in range(4):
                child.stdin.write(b"\n")
                child.stdout.readline()
                now = time.monotonic_ns()
                wait_for(lambda now=now: during.last_began_ns > now, "a whole read")
        with Recording(child.pid, tmp_path / "after") as after:
            pass
        child.stdin.write(b"\n")
    found = [(each.kind, each.in_child) for each in during.search(knowing_master_key())]
    assert found == [("master key", in_child)]
    assert not after.search(knowing_master_key())
