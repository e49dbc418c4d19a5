"""The programs that write envelopes. Each imports a new P-256 key, and returns whether it could."""

import os
import subprocess

from cryptography.hazmat.primitives.asymmetric import ec
from e2e.clients.cryptoki import Failed, ck, initialized
from leak.keys import pem_of

from support.daemon import PUDICA


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def run_cli(*arguments, key=None, **settings):
    """Settings are as in client.toml. `key` goes to standard input. The rest to our own streams."""
    env = {**os.environ, "PUDICA_CLIENT_CONFIG": os.devnull, "PUDICA_TIMEOUT": "120"}
    env |= {f"PUDICA_{name.upper()}": value for name, value in settings.items()}
    return subprocess.run([PUDICA, *arguments], input=pem_of(key or new_key()), env=env).returncode


def import_by_cli(endpoint, key_id, *flags, **settings):
    return run_cli("key", "import", key_id, "-", *flags, endpoint=endpoint, **settings) == 0


def import_by_pkcs11(endpoint, key_id, **settings):
    with initialized(endpoint, **settings) as session:
        try:
            session.create(
                CLASS=ck.CKO_PRIVATE_KEY,
                KEY_TYPE=ck.CKK_EC,
                EC_PARAMS=bytes.fromhex("06082a8648ce3d030107"),
                VALUE=new_key().private_numbers().private_value.to_bytes(32),
                TOKEN=True,
                LABEL=key_id,
            )
        except Failed:
            return False
    return True


WRITERS = [import_by_cli, import_by_pkcs11]
