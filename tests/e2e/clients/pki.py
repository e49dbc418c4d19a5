"""Certificates for tests, and daemons that serve mutual TLS."""

import datetime
import ipaddress
import shutil

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from support.daemon import free_port

LOOPBACK = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
CLIENT = "spiffe://test/client"


def der(certificate):
    return certificate.public_bytes(Encoding.DER)


def pem(*certificates):
    return b"".join(each.public_bytes(Encoding.PEM) for each in certificates)


def private_pem(key):
    return key.private_bytes(
        Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def public_key_of(api, key_id):
    return serialization.load_der_public_key(api.GetPublicKey(key={"id": key_id}).key.public_key)


def _name(text):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])


class Authority:
    def __init__(self, name, parent=None, key=None):
        self.name = name
        self.key = key or ec.generate_private_key(ec.SECP256R1())
        self.certificate = (parent or self).issue(name, self.key.public_key(), ca=True)
        self.chain = [self.certificate, *(parent.chain if parent else [])]

    def issue(self, name, public_key, names=LOOPBACK, ca=False):
        now = datetime.datetime.now(datetime.UTC)
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            _name(self.name),
            _name(name),
            public_key,
            x509.random_serial_number(),
            now - day,
            now + 400 * day,
        ).add_extension(x509.BasicConstraints(ca, None), critical=True)
        if not ca:
            builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
        return builder.sign(self.key, hashes.SHA256())

    def certify(self, api, key_id):
        """Gives a daemon's key a whole chain, and returns that."""
        chain = [self.issue(key_id, public_key_of(api, key_id)), *self.chain]
        api.UpdateKey(key={"id": key_id}, certificate_chain={"certificates": map(der, chain)})
        return chain

    def write_identity(self, folder, name, names):
        key = ec.generate_private_key(ec.SECP256R1())
        (folder / f"{name}.pem").write_bytes(pem(self.issue(name, key.public_key(), names)))
        (folder / f"{name}.key").touch(0o600)
        (folder / f"{name}.key").write_bytes(private_pem(key))


ROOT = Authority("Test root")
ISSUER = Authority("Test issuer", ROOT)


def start_with_tls(start_daemon, folder, roles='["use", "read"]', keys='["*"]'):
    """Returns a daemon that also listens on loopback, and the settings of a client of it."""
    (folder / "ca.pem").write_bytes(pem(ROOT.certificate))
    ROOT.write_identity(folder, "server", LOOPBACK)
    ROOT.write_identity(folder, "client", [x509.UniformResourceIdentifier(CLIENT)])
    endpoint = f"127.0.0.1:{free_port()}"
    daemon = start_daemon(
        config=f"""
        strict_digest_info = true
        [tls]
        listen = ["{endpoint}"]
        certificate = "{folder}/server.pem"
        key = "{folder}/server.key"
        client_ca = "{folder}/ca.pem"
        [[grant]]
        identities = ["uri:{CLIENT}"]
        keys = {keys}
        roles = {roles}
        """
    )
    files = {"tls_ca": "ca.pem", "tls_cert": "client.pem", "tls_key": "client.key"}
    for file in files.values():  # As an editor on Windows saves them.
        text = (folder / file).read_text()
        (folder / file).write_text(text, encoding="utf-8-sig", newline="\r\n")
    return daemon, {
        "endpoint": endpoint,
        **{name: str(folder / file) for name, file in files.items()},
    }


def start_twins(start_daemon):
    """Two daemons that both have the key "key"."""
    first = start_daemon()
    first.api.CreateKey(id="key", type="p256")
    first.stop()
    copy = first.folder.with_name(first.folder.name + "-twin")
    shutil.copytree(first.folder, copy, ignore=shutil.ignore_patterns("*.sock"))
    return first.start(), start_daemon(folder=copy)


def requests_to(daemon, *methods):
    return sum(
        each.value
        for each in daemon.api.GetMetrics().samples
        if each.name == "pudica_requests_total" and set(methods) & set(each.labels.values())
    )
