"""Jobs for engine_driver, each with its right answer and its secrets worked out beforehand."""

import hashlib
import random
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric import ec
from leak import records
from leak.keys import key_of
from leak.needles import Needles
from support.daemon import BUILD

DRIVER = BUILD / "tests/bin/engine_driver"
ENGINES = {"portable": 1, "registers": 2}
CONTENDED = 7


class Feature(IntFlag):
    REGISTERS = 1 << 3
    RTM = 1 << 4
    HYPERVISOR = 1 << 5


class Operation(IntEnum):
    RSA = 1
    ECDSA = 2
    GENERATE = 3
    UNWRAP = 4
    MAC = 5
    RESEAL = 6
    SWITCH = 7
    CHECK_MAC = 8


def cpu_features() -> Feature:
    return Feature(int(subprocess.check_output([DRIVER, "features"])))


@dataclass
class Job:
    operation: Operation
    key: bytes
    input: bytes
    random: bytes
    answer: bytes = b""

    @property
    def entropy(self) -> bytes:
        """The random bytes, bound to the job."""
        variant = self.operation in (Operation.RESEAL, Operation.SWITCH)
        heading = struct.pack("<4H", self.operation, variant, len(self.key), len(self.input))
        return hashlib.sha512(self.random + heading + self.key[-16:] + self.input).digest()

    @property
    def identifier(self) -> bytes:
        """Of the record that it makes."""
        return self.entropy[16:32]

    @property
    def seed(self) -> bytes:
        return self.entropy[32:]


@dataclass
class Outcome:
    results: list[tuple[int, bytes]]  # status and output
    totals: dict[str, int]


def _curve_key(shape: records.Shape, scalar: int) -> records.Plain:
    curve = ec.SECP256R1() if shape.field_size == 32 else ec.SECP384R1()
    return records.plain_of(ec.derive_private_key(scalar, curve))


class Jobs:
    """Each method adds a job."""

    def __init__(self, seed: int = 1) -> None:
        self._random = random.Random(seed)
        self._first_key = self._master_key = self._random.randbytes(32)
        self._epoch = 1
        self._jobs: list[Job] = []
        self.needles = Needles()
        self.needles.add_master_key(self._master_key)

    @property
    def answers(self) -> list[tuple[int, bytes]]:
        return [(0, job.answer) for job in self._jobs]

    def _add(self, operation: Operation, key: bytes, data: bytes) -> Job:
        job = Job(operation, key, data, self._random.randbytes(32))
        self.needles.add_derivation(b"pausing", job.entropy[:16])
        if operation in (Operation.RSA, Operation.UNWRAP):
            self.needles.add_derivation(b"blinder", job.seed)
        self._jobs.append(job)
        return job

    def _seal(self, plain: records.Plain, purpose: int, identifier: bytes = b"") -> bytes:
        identifier = identifier or self._random.randbytes(16)
        record = records.seal(plain, self._master_key, purpose, self._epoch, identifier)
        self.needles.add_record(record)
        return record

    def _scalar(self, shape: records.Shape, label: bytes, context: bytes) -> int:
        self.needles.add_derivation(label, context)
        return records.scalar_of(records.derive(self._master_key, label, context), shape)

    def sign(self, key_type: str) -> None:
        plain = records.plain_of(key_of(key_type))
        record = self._seal(plain, records.SIGNING_KEY)
        size, order = plain.shape.field_size, plain.shape.order
        if not order:
            message = self._random.randrange(plain.public(0))
            job = self._add(Operation.RSA, record, message.to_bytes(2 * size))
            job.answer = records.private_power(plain, message).to_bytes(2 * size)
            return
        job = self._add(Operation.ECDSA, record, self._random.randbytes(size))
        nonce = self._scalar(plain.shape, b"ecnonce", job.seed + record[-16:] + job.input)
        r = _curve_key(plain.shape, nonce).public(0) % order
        s = (int.from_bytes(job.input) + r * plain.private["d"]) * pow(nonce, -1, order) % order
        job.answer = r.to_bytes(size) + s.to_bytes(size)

    def generate(self, key_type: str) -> None:
        shape = records.SHAPES[key_type]
        job = self._add(Operation.GENERATE, b"", bytes([shape.number]))
        plain = _curve_key(shape, self._scalar(shape, b"newkeys", job.seed))
        job.answer = self._seal(plain, records.SIGNING_KEY, job.identifier)

    def unwrap(self, key_type: str) -> None:
        import_key, plain = (records.plain_of(key_of(name)) for name in ("rsa-3072", key_type))
        record = self._seal(import_key, records.IMPORT_KEY)
        z = self._random.randrange(import_key.public(0))
        envelope = records.envelope(plain, import_key, z, self._random.randbytes(16))
        self.needles.add_all_named_in(envelope)
        job = self._add(Operation.UNWRAP, record, envelope)
        job.answer = self._seal(plain, records.SIGNING_KEY, job.identifier)

    def mac(self) -> None:
        """Makes a tag and checks it: two jobs."""
        job = self._add(Operation.MAC, b"", self._random.randbytes(64))
        job.answer = records.cmac(records.derive(self._master_key, b"storage")[32:], job.input)
        self._add(Operation.CHECK_MAC, b"", job.input + job.answer)

    def rotate(self, key_type: str) -> None:
        """Reseals a key and switches to the next master key: two jobs."""
        next_key = self._random.randbytes(32)
        info = records.master_info(next_key, self._epoch + 1)
        secret = {"key": int.from_bytes(next_key, "little")}
        next_master = records.Plain(records.SHAPES["master"], info, secret)
        record = self._seal(next_master, records.NEXT_MASTER)
        plain = records.plain_of(key_of(key_type))
        job = self._add(Operation.RESEAL, record, self._seal(plain, records.SIGNING_KEY))
        self._add(Operation.SWITCH, record, b"")
        self._master_key, self._epoch = next_key, self._epoch + 1
        job.answer = self._seal(plain, records.SIGNING_KEY, job.identifier)

    @classmethod
    def of_every_kind(cls, seed: int = 1) -> "Jobs":
        jobs = cls(seed)
        for key_type in records.KEY_TYPES:
            jobs.sign(key_type)
        jobs.generate("p256")
        jobs.generate("p384")
        jobs.unwrap("rsa-4096")
        jobs.rotate("rsa-4096")
        jobs.mac()
        return jobs

    def run(
        self,
        folder: Path,
        prefix: Sequence[str] = (),
        driver: Path = DRIVER,
        **options: int,
    ) -> Outcome:
        """engine_driver.cc lists the options."""
        key_file, jobs_file = folder / "master-key", folder / "jobs"
        key_file.write_bytes(self._first_key + records.master_info(self._first_key, 1))
        with jobs_file.open("w") as file:
            for job in self._jobs:
                fields = (each.hex() or "-" for each in (job.key, job.input, job.random))
                print(job.operation.value, *fields, file=file)
        flags = [word for name, value in options.items() for word in (name, int(value))]
        output = subprocess.check_output(
            [str(word) for word in (*prefix, driver, key_file, jobs_file, *flags)]
        )

        outcome = Outcome([], {})
        for line in output.decode().splitlines():
            name, number, *rest = line.split()
            if name == "result":
                outcome.results.append((int(number), bytes.fromhex("".join(rest))))
            else:
                outcome.totals[name] = int(number)
        return outcome
