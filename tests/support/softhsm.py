"""Tokens that the real SoftHSM2 makes, through the tools that people use with it."""

import os
import subprocess

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding

SOFTHSM = "/usr/lib/softhsm/libsofthsm2.so"


class Token:
    """Tokens that are made in one `folder` share folder/tokens."""

    def __init__(self, folder, label="shop", pin="1234"):
        self.label, self.pin, self.folder = label, pin, folder
        self.tokens = folder / "tokens"
        self.tokens.mkdir(exist_ok=True)
        self.config = folder / "softhsm2.conf"
        self.config.write_text(f"directories.tokendir = {self.tokens}\n")
        self.pin_file = folder / f"{label}.pin"
        self.pin_file.write_text(f"{pin}\n")
        others = set(self.tokens.iterdir())
        pins = "--pin", pin, "--so-pin", "officer"
        self.run("softhsm2-util", "--init-token", "--free", "--label", label, *pins)
        [self.path] = set(self.tokens.iterdir()) - others

    def run(self, *command):
        env = os.environ | {"SOFTHSM2_CONF": str(self.config), "GNUTLS_PIN": self.pin}
        done = subprocess.run(command, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def tool(self, *arguments):
        login = "--token-label", self.label, "--login", "--pin", self.pin
        return self.run("pkcs11-tool", "--module", SOFTHSM, *login, *arguments)

    def _file(self, contents):
        (self.folder / "input").write_bytes(contents)
        return self.folder / "input"

    def generate(self, key_type, label, hex_id, *flags):
        """The private key is sensitive, and was never extractable."""
        self.tool("--keypairgen", "--key-type", key_type, "--label", label, "--id", hex_id, *flags)

    def write(self, kind, contents, label, hex_id, *flags):
        names = "--label", label, "--id", hex_id
        self.tool("--write-object", self._file(contents), "--type", kind, *names, *flags)

    def add_certificate(self, certificate, label, hex_id, *flags):
        self.write("cert", certificate.public_bytes(Encoding.DER), label, hex_id, *flags)

    def add_key(self, key, label, hex_id, private=True):
        """One that is not private lies in the token's files in the clear."""
        pkcs8 = serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        file = self._file(key.private_bytes(Encoding.PEM, *pkcs8))
        names = "--label", label, "--id", hex_id
        if private:
            self.run(
                "softhsm2-util", "--import", file, "--token", self.label, "--pin", self.pin, *names
            )
        else:
            write = "--write", "--load-privkey", file, "--no-mark-private", *names
            self.run(
                "p11tool", "--provider", SOFTHSM, "--login", *write, f"pkcs11:token={self.label}"
            )

    def public_key(self, hex_id):
        der = self.tool("--read-object", "--type", "pubkey", "--id", hex_id)
        return serialization.load_der_public_key(der)

    def objects(self):
        return {path for path in self.path.glob("*.object") if path.name != "token.object"}

    def import_arguments(self):
        return "key", "import-softhsm", self.path, "--pin-file", self.pin_file
