"""A client that signs and decrypts in every way, and checks every answer."""

import collections
import hashlib

import grpc
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from support.api import pb, trailer

from soak.keyring import Key

SHA256 = hashes.SHA256()
PREHASHED = utils.Prehashed(SHA256)
ECDSA = ec.ECDSA(PREHASHED)
OAEP = padding.OAEP(padding.MGF1(SHA256), SHA256, None)
PADDINGS = {
    pb.PADDING_PKCS1: padding.PKCS1v15(),
    pb.PADDING_PSS: padding.PSS(padding.MGF1(SHA256), SHA256.digest_size),
}
PATIENCE = 300
CALLS_PER_CONNECTION = 50


class WrongAnswerError(AssertionError):
    pass


class Item:
    """One request. Its answer must fit something that the name has led to since it was made."""

    def __init__(self, name, random):
        self.name = name
        self.since = len(name.history) - 1
        self.digest = random.randbytes(SHA256.digest_size)
        self.request = pb.SignRequest(key=name.reference, digest=self.digest, hash=pb.HASH_SHA256)
        if name.is_rsa:
            self.request.padding = random.choice(list(PADDINGS))
        if self.digest[0] < 16:
            self.request.data = random.randbytes(random.randrange(2000))
            self.digest = hashlib.sha256(self.request.data).digest()
        if name.type == "ed25519":
            self.request = pb.SignRequest(key=name.reference, data=self.request.data or self.digest)

    def outcome_like(self, uid, reason):
        for outcome in self.name.history[self.since :]:
            if outcome.uid == uid if isinstance(outcome, Key) else outcome == reason:
                return outcome
        return None

    def is_signed(self, key, signature):
        if self.name.is_rsa:
            signed = (self.digest, PADDINGS[self.request.padding], PREHASHED)
        else:
            signed = (self.request.data,) if self.name.type == "ed25519" else (self.digest, ECDSA)
        try:
            key.public.verify(signature, *signed)
        except InvalidSignature:
            return False
        return True


class Episodes:
    """Outages, say. `with` one of these marks an episode."""

    def __init__(self):
        self.edges = 0  # Starts and ends, so it is odd during one.

    def __enter__(self):
        self.edges += 1

    def __exit__(self, *_):
        self.edges += 1

    def watch(self):
        """A function that says whether one has been under way at any time since this call."""
        before = self.edges
        return lambda: before % 2 == 1 or self.edges != before


class Caller:
    """`connect` gives an Api."""

    def __init__(self, connect, changing, outages, rotations, random):
        self.tally = collections.Counter()
        self._connect = connect
        self._changing = changing
        self._outages = outages
        self._rotations = rotations
        self._random = random
        self._api = connect()
        self._calls = 0
        self._done = 0
        self._met_outage = self._met_rotation = None
        self._names = self._weights = ()

    def close(self):
        self._api.channel.close()

    def work(self, count, names, weights):
        """Goes on until `count` more operations have succeeded."""
        self._names, self._weights = names, weights
        goal = self._done + count
        ways = [self._batch, self._stream, self._unary, self._decrypt]
        while self._done < goal:
            self._met_outage, self._met_rotation = self._outages.watch(), self._rotations.watch()
            (way,) = self._random.choices(ways, [24, 3, 60, 8])
            try:
                way(goal - self._done)
            except grpc.RpcError as error:
                if not self._met_outage():
                    raise WrongAnswerError(f"a call failed: {error}") from error
            self._calls += 1
            if self._met_outage() or self._calls % CALLS_PER_CONNECTION == 0:
                self.close()
                with self._changing:
                    self._api = self._connect()

    def _items(self, count):
        names = self._random.choices(self._names, self._weights, k=count)
        return [Item(name, self._random) for name in names]

    def _batch(self, most):
        items = self._items(min(most, self._random.randint(1, 400)))
        request = pb.SignBatchRequest(requests=[item.request for item in items])
        results = self._api.raw.SignBatch(request, timeout=PATIENCE).results
        for item, result in zip(items, results, strict=True):
            self._check("batched", item, result)

    def _stream(self, most):
        items = dict(enumerate(self._items(min(most, self._random.randint(1, 80)))))
        requests = [
            pb.SignStreamRequest(tag=tag, request=item.request) for tag, item in items.items()
        ]
        for answer in self._api.raw.SignStream(iter(requests), timeout=PATIENCE):
            self._check("streamed", items.pop(answer.tag), answer.result)
        if items and not self._met_outage():
            raise WrongAnswerError(f"a stream left {len(items)} requests unanswered")

    def _unary(self, _most):
        (item,) = self._items(1)
        try:
            answer = self._api.raw.Sign(item.request, timeout=PATIENCE)
            result = pb.SignResult(signature=answer.signature, key_uid=answer.key_uid)
        except grpc.RpcError as error:
            result = pb.SignResult(error=item_error(error))
        self._check("unary", item, result)

    def _decrypt(self, _most):
        name = self._random.choice([name for name in self._names if name.type == "rsa-2048"])
        item = Item(name, self._random)
        key = name.history[item.since]
        if not isinstance(key, Key):
            return
        message = self._random.randbytes(self._random.randrange(190))
        request = pb.DecryptRequest(
            key=name.reference, ciphertext=key.public.encrypt(message, OAEP)
        )
        request.key.uid = key.uid
        try:
            answer = self._api.raw.Decrypt(request, timeout=PATIENCE)
        except grpc.RpcError as error:
            with self._changing:
                moved = name.history[-1] != key
            if not (moved and trailer(error, "pudica-reason") == "UID_MISMATCH"):
                self._key_of(item, pb.SignResult(error=item_error(error)))
            return
        if (answer.key_uid, answer.plaintext) != (key.uid, message):
            raise WrongAnswerError(f"wrong plaintext from {name}")
        self._count("decrypted", name)

    def _key_of(self, item, result):
        """The key that made the result, or None if it is a refusal that was due."""
        if result.error.reason == "MASTER_KEY_CHANGED" and self._met_rotation():
            self.tally["lost to a rotation"] += 1
            return None
        uid = result.key_uid if result.HasField("signature") else None
        outcome = item.outcome_like(uid, result.error.reason)
        if outcome is None:
            with self._changing:
                outcome = item.outcome_like(uid, result.error.reason)
        if isinstance(outcome, Key):
            return outcome
        if outcome is None and (uid is not None or not self._met_outage()):
            raise WrongAnswerError(f"{item.name} should not have led to {result}")
        self.tally["refused" if outcome else "lost to an outage"] += 1
        return None

    def _check(self, way, item, result):
        if key := self._key_of(item, result):
            if not item.is_signed(key, result.signature):
                raise WrongAnswerError(f"wrong signature for {item.request}: {result}")
            self._count(way, item.name)

    def _count(self, way, name):
        self._done += 1
        self.tally[way] += 1
        self.tally[name.type] += 1


def item_error(error):
    return {"reason": trailer(error, "pudica-reason") or "", "message": error.details()}
