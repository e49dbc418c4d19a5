"""For tests of split slots: a store that has one, and docs/reference/shares.md in Python."""

import contextlib
import hashlib
import subprocess
from functools import reduce
from operator import xor

from support.store import json_of

ALPHABET = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"


def split_options(folder, shares=5, threshold=3):
    return "--shares", str(shares), "--threshold", str(threshold), "--share-folder", folder


def share_files(folder):
    """By their numbers."""
    return {int(file.stem.removeprefix("share-")): file for file in folder.iterdir()}


def init_split(daemon):
    """3 of 5. Returns the files."""
    json_of(daemon, "init", *split_options(daemon.folder / "shares"))
    return share_files(daemon.folder / "shares")


def giving(files, *numbers):
    return "--share-file", *(files[number] for number in numbers)


def line_of(label, value):
    checksum = hashlib.sha256(label.lower().encode() + value).digest()
    number = int.from_bytes(value + checksum[:6]) >> 4
    digits = "".join(ALPHABET[number >> shift & 31] for shift in range(295, -1, -5))
    return label + "-".join(digits[start : start + 5] for start in range(0, 60, 5))


def point_of(line):
    """A share's number and value."""
    *_, number, digits = line.strip().split(":")
    bits = "".join(f"{ALPHABET.index(digit):05b}" for digit in digits.replace("-", ""))
    return int(number), int(bits[:256], 2).to_bytes(32)


def times(a, b):
    product = reduce(xor, (a << bit for bit in range(8) if b >> bit & 1), 0)
    for bit in reversed(range(7)):
        product = min(product, product ^ 0x11B << bit)
    return product


def combine(points):
    secret = bytes(32)
    for x, value in points.items():
        weight = 1
        for other in points.keys() - {x}:
            weight = times(weight, next(q for q in range(256) if times(q, other ^ x) == other))
        secret = bytes(a ^ times(b, weight) for a, b in zip(secret, value, strict=True))
    return secret


@contextlib.contextmanager
def collecting(daemon, socket, *arguments, prefix=()):
    """A `pudica` that waits at the socket."""
    command = [*prefix, daemon.build / "bin/pudica", *arguments, "--collect", socket]
    with subprocess.Popen(command, env=daemon.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "waiting" in process.stderr.readline()
            yield process
        finally:
            process.kill()
