"""A certificate authority for tests, and connections with its certificates."""

import datetime
import ipaddress
import re
from dataclasses import dataclass

import grpc
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from leak.keys import pem_of

from support.api import Api
from support.daemon import CHANNEL_OPTIONS

DAY = 86400


def from_now(seconds):
    return datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=seconds)


def alternative_name(name):
    kind, value = name.split(":", 1)
    if kind == "ip":
        return x509.IPAddress(ipaddress.ip_address(value))
    return {"uri": x509.UniformResourceIdentifier, "dns": x509.DNSName}[kind](value)


@dataclass
class Holder:
    """A certificate with its key. One that is a CA can issue more."""

    key: ec.EllipticCurvePrivateKey
    certificate: x509.Certificate | None
    intermediates: bytes = b""

    @classmethod
    def root(cls):
        key = ec.generate_private_key(ec.SECP256R1())
        return cls(key, None).issue(key=key, ca=True)

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM) + self.intermediates

    def issue(self, *names, seconds=DAY, ca=False, key=None, usage=None):
        key = key or ec.generate_private_key(ec.SECP256R1())
        serial = x509.random_serial_number()
        subject = x509.Name.from_rfc4514_string(f"CN={serial:x}")
        issuer = self.certificate.subject if self.certificate else subject
        builder = x509.CertificateBuilder(
            issuer, subject, key.public_key(), serial, from_now(-DAY), from_now(seconds)
        ).add_extension(x509.BasicConstraints(ca, None), True)
        if names:
            alternatives = x509.SubjectAlternativeName(map(alternative_name, names))
            builder = builder.add_extension(alternatives, False)
        if usage:
            builder = builder.add_extension(x509.ExtendedKeyUsage([usage]), False)
        is_root = not self.certificate or self.certificate.issuer == issuer
        return Holder(key, builder.sign(self.key, hashes.SHA256()), b"" if is_root else self.pem)

    def crl(self, *revoked):
        entries = [
            x509.RevokedCertificateBuilder(each.certificate.serial_number, from_now(-1)).build()
            for each in revoked
        ]
        builder = x509.CertificateRevocationListBuilder(
            self.certificate.subject, from_now(-1), from_now(DAY), [], entries
        )
        return builder.sign(self.key, hashes.SHA256()).public_bytes(Encoding.PEM)


class Network:
    """TLS files in a folder, and the [tls] table that serves them on a free loopback port."""

    def __init__(self, folder):
        self.folder = folder
        self.ca = Holder.root()
        self.write("ca.pem", self.ca.pem)
        self.write("crl.pem", self.ca.crl())
        self.serve_as(self.ca.issue("ip:127.0.0.1"))
        self.table = (
            f'[tls]\nlisten = ["127.0.0.1:0"]\ncertificate = "{folder}/server.pem"\n'
            f'key = "{folder}/server.key"\nclient_ca = "{folder}/ca.pem"\n'
            f'crl = "{folder}/crl.pem"\n'
        )

    def write(self, name, contents):
        (self.folder / "new").write_bytes(contents)
        (self.folder / "new").rename(self.folder / name)

    def serve_as(self, server):
        self.write("server.key", pem_of(server.key))
        self.write("server.pem", server.pem)

    def connect(self, daemon, client, trusting=None, port=None):
        """`client` is a Holder, a name to issue one for, or None to present no certificate."""
        if isinstance(client, str):
            client = self.ca.issue(client)
        own = (pem_of(client.key), client.pem) if client else ()
        credentials = grpc.ssl_channel_credentials((trusting or self.ca).pem, *own)
        address = f"127.0.0.1:{port or port_of(daemon)}"
        return Api(grpc.secure_channel(address, credentials, CHANNEL_OPTIONS))


def port_of(daemon):
    return int(re.search(r"ready on .*127\.0\.0\.1:(\d+)", daemon.log)[1])


def grant(identity, keys, *roles):
    return f'[[grant]]\nidentities = ["{identity}"]\nkeys = ["{keys}"]\nroles = {list(roles)}\n'
