"""Jobs for engine_driver, each with its right answer and its secrets worked out beforehand."""

import hashlib
import math
import random
import struct
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from pathlib import Path

from leak import edwards, primes, records
from leak.keys import key_of
from leak.needles import Needles
from support.daemon import BUILD

DRIVER = BUILD / "tests/bin/engine_driver"
CONTENDED = 7
EXPONENT = 65537
SMALL_PRIMES = math.factorial(1000)
TICKET = struct.Struct("<BBBB12xIIII32s")


class Feature(IntFlag):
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
    EDDSA = 9


class Stage(IntEnum):
    """Of the search for an RSA key."""

    CHECK_TICKET = 1
    SIEVE = 2
    MILLER_RABIN = 3
    MAKE_KEY = 5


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
    def taken(self) -> bytes:
        """What the engine keeps of the input."""
        is_message = self.operation == Operation.EDDSA
        return hashlib.sha512(self.input).digest() if is_message else self.input

    def entropy_of(self, variant: int, *others: "Job") -> bytes:
        """The random bytes, bound to the job, one of its programs and the rest of its group."""
        heading = struct.pack("<4H", self.operation, variant, len(self.key), len(self.taken))
        jobs = b"".join(job.key[-16:] + job.taken for job in (self, *others))
        return hashlib.sha512(self.random + heading + jobs).digest()

    @property
    def entropy(self) -> bytes:
        return self.entropy_of(self.operation in (Operation.RESEAL, Operation.SWITCH))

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


def _suits_as_prime(number: int) -> bool:
    coprime = math.gcd(number, SMALL_PRIMES) == 1 and number % EXPONENT != 1
    return coprime and pow(2, number - 1, number) == 1


def _ecdsa(plain: records.Plain, nonce: int, digest: bytes) -> bytes:
    size, order = plain.shape.scalar_size, plain.shape.order
    r = records.curve_key(plain.shape, nonce).public(0) % order
    s = (int.from_bytes(digest) + r * plain.private["d"]) * pow(nonce, -1, order) % order
    return r.to_bytes(size) + (min(s, order - s) if plain.shape.low_s else s).to_bytes(size)


def _eddsa(plain: records.Plain, nonce: int, data: bytes) -> bytes:
    commitment = edwards.encode(edwards.times_base(nonce))
    s = nonce + edwards.challenge(commitment, plain.point, data[2:]) * plain.private["d"]
    return commitment + (s % edwards.ORDER).to_bytes(edwards.SIZE, "little")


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
        if plain.shape.order:
            self.sign_together(key_type, 1)
            return
        record = self._seal(plain, records.SIGNING_KEY)
        size, message = 2 * plain.shape.field_size, self._random.randrange(plain.public(0))
        job = self._add(Operation.RSA, record, message.to_bytes(size))
        job.answer = records.private_power(plain, message).to_bytes(size)

    def sign_together(self, key_type: str, count: int) -> None:
        """One group on a curve. Its jobs have the same random bytes, which tells the driver so."""
        plain = records.plain_of(key_of(key_type))
        shape, random_bytes = plain.shape, self._random.randbytes(32)
        group = []
        for _ in range(count):
            record = self._seal(plain, records.SIGNING_KEY)
            if shape.ecdsa:
                operation, data = Operation.ECDSA, self._random.randbytes(shape.scalar_size)
            else:
                operation, data = Operation.EDDSA, bytes(2) + self._random.randbytes(100)
            group.append(Job(operation, record, data, random_bytes))
        for job, nonce in zip(group, self._nonces(group, shape), strict=True):
            self.needles.add_nonce(nonce, shape)
            job.answer = (_ecdsa if shape.ecdsa else _eddsa)(plain, nonce, job.input)
        self._jobs += group

    def _nonces(self, group: list[Job], shape: records.Shape) -> list[int]:
        """The keystream has every job's low half, and then every job's high half."""
        first, size = group[0], shape.field_size
        entropy = first.entropy_of(0, *group[1:])
        digest = first.input if shape.ecdsa else first.taken[: edwards.SIZE][::-1]
        context = entropy[32:] + first.key[-16:] + digest.rjust(size, b"\0")
        self.needles.add_derivation(b"pausing", entropy[:16])
        self.needles.add_derivation(b"ecnonce", context)
        keys = records.derive(self._master_key, b"ecnonce", context)
        drawn = records.ctr(keys, bytes(2 * len(group) * size))
        halves = [drawn[at : at + size] for at in range(0, len(drawn), size)]
        pairs = zip(halves, halves[len(group) :], strict=False)
        return [int.from_bytes(low + high, "little") % shape.order for low, high in pairs]

    def generate(self, key_type: str) -> None:
        shape = records.SHAPES[key_type]
        job = self._add(Operation.GENERATE, b"", bytes([shape.number]))
        plain = records.curve_key(shape, self._scalar(shape, b"newkeys", job.seed))
        job.answer = self._seal(plain, records.SIGNING_KEY, job.identifier)

    def search(self, key_type: str) -> None:
        """Four jobs of the search for an RSA key. Knowing the master key, it skips the others."""
        shape, size = records.SHAPES[key_type], records.SHAPES[key_type].field_size
        first = self._add(Operation.GENERATE, b"", bytes([shape.number]))
        found = primes.find_primes(self._master_key, first.seed, size, _suits_as_prime)
        at_p, at_q = (place.candidate for place in found.values())

        def ticket(candidate: int, rounds: int = 0, places: tuple[int, ...] = ()) -> bytes:
            heading = (shape.number, len(places), rounds, False, self._epoch, candidate)
            body = TICKET.pack(*heading, *(places or (0, 0)), first.seed)
            return body + records.cmac(records.derive(self._master_key, b"tickets")[32:], body)

        def resume(given: bytes) -> Job:
            job = self._add(Operation.GENERATE, b"", given)
            for stage in Stage:
                self.needles.add_derivation(b"pausing", job.entropy_of(stage)[:16])
            return job

        first.answer = ticket(0)
        resume(ticket(at_p)).answer = ticket(at_p, rounds=1)
        composite = next(
            index
            for index in range(primes.MOST_CANDIDATES)
            if primes.candidate_at(self._master_key, primes.Place(first.seed, index), size) % 3 == 0
        )
        resume(ticket(composite, rounds=1)).answer = ticket(composite + 1)
        last = resume(ticket(at_q + 1, places=(at_p, at_q)))
        p, q = found
        plain = records.rsa_key(p, q, EXPONENT)
        last.answer = self._seal(plain, records.SIGNING_KEY, last.entropy_of(Stage.MAKE_KEY)[16:32])
        self.needles.add_aes_keys(
            "derived key: ticket", records.derive(self._master_key, b"tickets")
        )
        primes.add_working_forms(self.needles, plain)
        primes.add_draws(self.needles, self._master_key, size, found)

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
        for key_type in records.CURVE_TYPES:
            jobs.generate(key_type)
        jobs.search("rsa-2048")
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
