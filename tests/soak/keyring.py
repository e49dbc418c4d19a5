"""Changes a daemon's keys, and keeps track of what each name may lead to."""

import dataclasses
import functools
import itertools
import threading

from cryptography.hazmat.primitives import serialization
from leak.keys import generate_key
from support.api import pb
from support.keys import import_key

# Each label's key type, and its share of the signatures. Dear types are rare.
LABELS = {
    "p256-a": ("p256", 2900),
    "p256-b": ("p256", 2900),
    "p256-c": ("p256", 2900),
    "p384": ("p384", 20),
    "p521": ("p521", 20),
    "secp256k1": ("secp256k1", 200),
    "ed25519": ("ed25519", 900),
    "rsa-2048-a": ("rsa-2048", 80),
    "rsa-2048-b": ("rsa-2048", 80),
    "rsa-3072": ("rsa-3072", 8),
    "rsa-4096": ("rsa-4096", 6),
}


@dataclasses.dataclass(frozen=True)
class Key:
    id: str
    uid: str
    public: object


class Name:
    """An ID or a label. `history` is what it has led to: Keys, and the reasons of refusals."""

    def __init__(self, key_type, key, **reference):
        self.is_rsa = key_type.startswith("rsa")
        self.type = key_type
        self.reference = pb.KeyRef(**reference)
        self.history = [key]

    def __repr__(self):
        return repr(self.reference.id or self.reference.label)


@dataclasses.dataclass
class Holder:
    """A label, its key, and the key that had it before."""

    label: Name
    key: Key
    id: Name
    former: Name | None = None

    def leads_to(self, outcome):
        self.label.history.append(outcome)
        self.id.history.append(outcome)


@functools.cache
def rsa_key(key_type, _serial):
    return generate_key(key_type)


class Keyring:
    """Each change holds `changing` until the names' histories show it."""

    def __init__(self, daemon, random, tally):
        self.changing = threading.Lock()
        self._daemon = daemon
        self._random = random
        self._tally = tally
        self._serials = itertools.count()
        self._holders = {}
        for label, (key_type, _) in LABELS.items():
            key = self._add(key_type, imported=key_type != "rsa-2048")
            daemon.api.UpdateKey(key={"id": key.id}, label=label)
            self._holders[label] = Holder(
                Name(key_type, key, label=label), key, Name(key_type, key, id=key.id)
            )

    def names(self):
        """The names to sign with, and their weights. A few are of keys that have lost a label."""
        pairs = []
        for label, holder in self._holders.items():
            weight = LABELS[label][1]
            pairs += [(holder.label, weight), (holder.id, weight)]
            pairs += [(holder.former, weight / 50)] if holder.former else []
        return tuple(zip(*pairs, strict=True))

    def change(self, number):
        """The changes take turns, and each leaves its label usable."""
        holder = self._random.choice(list(self._holders.values()))
        match number % 4:
            case 0 | 2:
                self._replace(holder, imported=number % 4 == 2)
            case 1:
                self._switch(holder, "DisableKey", "KEY_DISABLED")
                self._switch(holder, "EnableKey", holder.key)
            case 3:
                self._switch(holder, "DeleteKey", "KEY_DELETED")
                self._switch(holder, "RestoreKey", holder.key)

    def _add(self, key_type, imported):
        key_id = f"key-{next(self._serials)}"
        is_rsa = key_type.startswith("rsa")
        uses = [pb.OPERATION_SIGN, pb.OPERATION_DECRYPT] if is_rsa else []
        settings = {"allowed_operations": uses}
        if imported:
            if is_rsa:
                private = rsa_key(key_type, self._random.randrange(2))
            else:
                private = generate_key(key_type)
            made = import_key(self._daemon.api, key_id, private, settings=settings)
            public = private.public_key()
        else:
            made = self._daemon.api.CreateKey(id=key_id, type=key_type, settings=settings).key
            public = serialization.load_der_public_key(made.public_key)
        self._tally["ImportKey" if imported else "CreateKey"] += 1
        return Key(key_id, made.uid, public)

    def _call(self, method, key_id, **fields):
        getattr(self._daemon.api, method)(key={"id": key_id}, **fields)
        self._tally[method] += 1

    def _switch(self, holder, method, outcome):
        with self.changing:
            self._call(method, holder.key.id)
            holder.leads_to(outcome)
        if isinstance(outcome, str):
            # A refusal is certain only for a call that begins and ends while it is in force.
            for name in holder.label, holder.id:
                request = {"key": name.reference, "data": b"refuse this"}
                (result,) = self._daemon.api.SignBatch(requests=[request]).results
                assert result.error.reason == outcome, f"{name} gave {result}, not {outcome}"

    def _replace(self, holder, imported):
        key_type = holder.label.type
        # Generating RSA keys would take most of the time.
        rarely = key_type == "rsa-2048" and self._random.random() < 0.1
        key = self._add(key_type, imported or (holder.label.is_rsa and not rarely))
        with self.changing:
            self._call("UpdateKey", key.id, label=holder.label.reference.label, move_label=True)
            holder.label.history.append(key)
        if holder.former:
            with self.changing:
                self._call("DeleteKey", holder.former.reference.id, now=True)
                holder.former.history.append("KEY_NOT_FOUND")
        holder.key, holder.former, holder.id = key, holder.id, Name(key_type, key, id=key.id)
