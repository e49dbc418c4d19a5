"""Private keys and inputs to sign, those at the edges first."""

import dataclasses
import itertools

from cryptography.hazmat.primitives.asymmetric import ec, ed25519

CURVES = {"p521": ec.SECP521R1(), "secp256k1": ec.SECP256K1()}


@dataclasses.dataclass(frozen=True)
class Case:
    scheme: str  # A key type, "ed25519ctx" or "ed25519ph".
    key_id: str
    public_key: object
    input: bytes  # A digest for ECDSA, and otherwise the message.
    context: bytes
    signature: bytes = b""


def key_type_of(scheme):
    return scheme if scheme in CURVES else "ed25519"


def private_keys(scheme, random, most):
    """`most` is a bound on those beyond the few that every run has."""
    if scheme not in CURVES:
        seeds = [bytes(32), b"\xff" * 32, *(random.randbytes(32) for _ in range(most))]
        return [ed25519.Ed25519PrivateKey.from_private_bytes(seed) for seed in seeds]
    curve = CURVES[scheme]
    n, bits = curve.group_order, curve.key_size
    always = [1, 2, n - 1, n - 2, n // 2, n // 2 + 1, 2 ** (bits - 1)]
    # A bit in each window, and runs of ones that end where an engine's limbs do.
    limbs = {*range(32, bits, 32), *range(52, bits, 52)}
    more = [2**k for k in range(4, bits - 1, 4)]
    more += [scalar for k in sorted(limbs) for scalar in (2**k - 1, n - 2**k)]
    scalars = always + random.sample(more, min(most, len(more)))
    return [ec.derive_private_key(scalar, curve) for scalar in scalars]


def edge_digests(curve, random):
    n, bits = curve.group_order, curve.key_size
    size = (bits + 7) // 8
    # ECDSA takes a digest's first bits, so P-521's numbers stand 7 bits to the left.
    numbers = [0, 1, n - 1, n, n + 1, 2 ** (bits - 1), 2**bits - 1]
    digests = [(number << 8 * size - bits).to_bytes(size) for number in numbers]
    digests += [byte * length for byte in (b"\0", b"\xff") for length in (1, size + 1, 1024)]
    return digests + [random.randbytes(length) for length in (20, size - 1, size, size + 1)]


def edge_messages(before, random):
    """Around where SHA-512 needs another block, for padding or data, after `before` bytes."""
    ends = [block + end for block in (0, 128, 256) for end in (111, 112, 127, 128, 129)]
    lengths = [0, 1, 5000, *(end - before for end in ends if end >= before)]
    return [bytes(64), b"\xff" * 64, *map(random.randbytes, lengths)]


def edge_inputs(scheme, random):
    """With contexts. Before a message, Ed25519 hashes 64 bytes, and Ed25519ctx 98 and a context."""
    if scheme in CURVES:
        return [(digest, b"") for digest in edge_digests(CURVES[scheme], random)]
    if scheme == "ed25519":
        return [(message, b"") for message in edge_messages(64, random)]
    if scheme == "ed25519ctx":
        contexts = [b"\0", random.randbytes(255)]
        return [(each, c) for c in contexts for each in edge_messages(98 + len(c), random)]
    contexts = map(random.randbytes, (0, 1, 77, 78, 93, 94, 95, 255))
    return [(message, b"") for message in edge_messages(0, random)] + [(b"", c) for c in contexts]


def random_input(scheme, random):
    if scheme in CURVES:
        return random.randbytes(random.choice([32, 48, 64, random.randint(1, 80)])), b""
    context_size = 0 if scheme == "ed25519" else random.randint(1, 255)
    return random.randbytes(random.randrange(400)), random.randbytes(context_size)


def cases(scheme, public_keys, count, random):
    """Each key with each edge input, then the keys in turn with random ones."""
    edges = list(itertools.product(public_keys, edge_inputs(scheme, random)))
    assert len(edges) < count
    others = ((key_id, random_input(scheme, random)) for key_id in itertools.cycle(public_keys))
    for key_id, signed in itertools.islice(itertools.chain(edges, others), count):
        yield Case(scheme, key_id, public_keys[key_id], *signed)
