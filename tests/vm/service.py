"""The real daemon and CLI in a guest, over a store that was made here under the user backend."""

import base64
import json

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from leak.keys import key_of, pem_of
from leak.records import KEY_TYPES
from support.daemon import PUDICA, PUDICAD
from vm.guest import PATIENCE

PROGRAMS = [PUDICAD, PUDICA]
PASSPHRASE = "sixteen leaves fold at a touch, 4f9c2e71"
FOLDER = "/srv"
CONFIG = """
socket = "pudica.sock"
[store]
path = "keys.db"
[audit]
path = "audit"
[limits]
queue_ms = 600000
# The time for reading a connection grows with this. An emulator needs it for a request of 4 MiB.
streams = 100000
"""
OPTIONS = f"--endpoint unix:{FOLDER}/pudica.sock --timeout 600"
MESSAGE = "/init"
RELEASE = "cbeb494"
TYPES_SINCE_RELEASE = ["p521", "secp256k1", "ed25519"]
UNSEAL_RELEASED = f"unseal --passphrase-file {FOLDER}/recovery-key"


def verify(public_key, signature, message):
    if isinstance(public_key, ec.EllipticCurvePublicKey):
        public_key.verify(signature, message, ec.ECDSA(hashes.SHA256()))
    elif isinstance(public_key, ed25519.Ed25519PublicKey):
        public_key.verify(signature, message)
    else:
        public_key.verify(signature, message, padding.PKCS1v15(), hashes.SHA256())


class Service:
    """Its store has one key of each type, named after the type, which `key_of` knows."""

    def __init__(self, machine):
        self.machine = machine
        self.run = machine.run
        self.signing = []
        self.message = machine.guest.read(MESSAGE)

    def start(self, flags=""):
        self.run(
            "rm -f /tmp/log\n"
            f"pudicad --config {FOLDER}/pudicad.toml {flags} >/tmp/log 2>&1 & echo $! >/tmp/pid\n"
            "until grep -qs 'ready on' /tmp/log; do\n"
            "  grep -qs '^State:.[^Z]' /proc/$!/status || { cat /tmp/log; exit 1; }; sleep 0.2\n"
            "done"
        )

    def stop(self, signal="TERM"):
        self.run(
            f"pid=$(cat /tmp/pid); kill -{signal} $pid\n"
            "while grep -qs '^State:.[^Z]' /proc/$pid/task/*/status; do sleep 0.1; done"
        )

    def pudica(self, arguments):
        return self.run(f"pudica {OPTIONS} {arguments}")

    def attempt(self, arguments):
        return self.machine.attempt(f"pudica {OPTIONS} {arguments}")

    def status(self):
        return json.loads(self.attempt("status --json").text)

    def type_passphrase(self, arguments):
        """Types it at the prompt, so that no file, pipe or shell of the guest ever holds it."""
        guest = self.machine.guest
        guest.send(f"setsid sh -c 'exec pudica {OPTIONS} {arguments} <>/dev/ttyS2'")
        prompt = b""
        while not prompt.endswith(b"key: "):
            prompt += guest.terminal.read(1)
        guest.terminal.write(PASSPHRASE.encode() + b"\n")
        guest.terminal.flush()
        outcome = guest.receive()
        assert outcome.status == 0, outcome.text

    def unseal(self):
        self.type_passphrase("unseal")

    def sign(self, key):
        """Returns a signature that has verified."""
        self.pudica(f"sign --key {key} -o /tmp/signature {MESSAGE}")
        signature = self.machine.guest.read("/tmp/signature")
        verify(key_of(key).public_key(), signature, self.message)
        return signature

    def assert_signs(self, key):
        """For any key, by the public key that the daemon gives."""
        public_key = load_pem_public_key(self.pudica(f"key public {key}").encode())
        self.pudica(f"sign --key {key} -o /tmp/signature {MESSAGE}")
        verify(public_key, self.machine.guest.read("/tmp/signature"), self.message)

    def attempt_import(self, key, private_key):
        self.machine.guest.write("/tmp/key.pem", pem_of(private_key))
        return self.attempt(f"key import {key} /tmp/key.pem")

    def start_signing(self, keys=KEY_TYPES):
        """Keeps one client at work for each key. They note each signature and each error."""
        self.run("rm -rf /tmp/results; mkdir /tmp/results")
        for key in keys:
            once = f"pudica {OPTIONS} sign --key {key} -o {key}.new {MESSAGE} 2>>errors"
            keep = (
                f"base64 -w0 {key}.new >{key}.line && echo >>{key}.line && cat {key}.line >>{key}"
            )
            loop = f"cd /tmp/results; while [ ! -e stop ]; do {once} && {keep}; done"
            self.run(f"({loop}; touch {key}.done) &")
        self.signing = keys

    def await_signatures(self):
        """Waits until each client has made a signature wholly after this call."""
        names = " ".join(self.signing)
        self.run(
            f"cd /tmp/results; touch {names}; for key in {names}; do wc -l <$key >$key.seen; done\n"
            f"end=$(($(date +%s) + {PATIENCE // 4})); for key in {names}; do\n"
            "  until [ $(wc -l <$key) -gt $(($(cat $key.seen) + 1)) ]; do\n"
            "    [ $(date +%s) -lt $end ] || { sort -u errors /tmp/log; ps; exit 1; }; sleep 0.5\n"
            "  done\n"
            "done"
        )

    def stop_signing(self):
        """Verifies every signature. Returns them by key, and the distinct errors."""
        self.run("touch /tmp/results/stop")
        signatures = {}
        for key in self.signing:
            done = f"cd /tmp/results; until [ -e {key}.done ]; do sleep 0.1; done"
            lines = self.run(f"{done}; touch {key}; sort -u {key}").split()
            signatures[key] = [base64.b64decode(line) for line in lines]
            for signature in signatures[key]:
                verify(key_of(key).public_key(), signature, self.message)
        return signatures, self.run("sort -u /tmp/results/errors").splitlines()

    def keep_busy(self, key, batch=1):
        bench = f"bench --key {key} --seconds 3600 --concurrency 2 --batch {batch}"
        self.machine.start_job(f"pudica {OPTIONS} {bench}")
