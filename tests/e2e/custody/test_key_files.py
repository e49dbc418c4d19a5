"""Import takes key files as people have them, and says what is wrong with the rest."""

import base64
import hashlib
import itertools
import json
import subprocess

import grpc
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from support.store import assert_signs, failure, json_of, offline, states

PASSWORD = "pässword 1"
NAMES = (f"key-{number}" for number in itertools.count())
LEGACY = "-provider legacy -provider default"
BUNDLE = "openssl pkcs12 -export -inkey $k -in $k.crt"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Runs a script among keys "rsa" and "ec", which "ca" has certified. $k is one of them."""
    folder = tmp_path_factory.mktemp("keys")
    (folder / "password").write_text(PASSWORD + "\n")

    def run(script, key=""):
        command = ["bash", "-euc", f"k={key}; {script}"]
        return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout

    run("""
        exec 2>/dev/null
        openssl genrsa -out rsa 2048
        for k in ec ca; do openssl ecparam -name prime256v1 -genkey -noout -out $k; done
        openssl req -x509 -key ca -subj /CN=ca -out ca.crt
        for k in rsa ec; do
            openssl req -x509 -key $k -subj /CN=$k -CA ca.crt -CAkey ca -out $k.crt
        done
    """)
    run.password = folder / "password"
    run.public = {
        key: run("openssl pkey -in $k -pubout -outform DER", key) for key in ("rsa", "ec")
    }
    return run


def imported(daemon, data, *flags):
    name = next(NAMES)
    daemon.cli("key", "import", name, "-", *flags, input=data)
    key = daemon.api.GetKey(key={"id": name}).key
    assert_signs(daemon, key)
    return key


def refusal(daemon, data, *flags):
    message = failure(daemon, "key", "import", "refused", "-", *flags, input=data)
    assert "refused" not in states(daemon)
    return message


@pytest.mark.parametrize(
    ("key", "script"),
    [
        ("rsa", "openssl pkey -in $k -traditional"),
        ("rsa", "openssl rsa -in $k -traditional -outform DER"),
        ("ec", "cat $k"),
        ("ec", "openssl ec -in $k -outform DER"),
        ("ec", "openssl ec -in $k -no_public"),
        ("ec", "openssl ec -in $k -conv_form compressed"),
        ("ec", "openssl ec -in $k -param_enc explicit"),
        ("ec", "openssl pkcs8 -in $k -topk8 -nocrypt -outform DER"),
        ("ec", "openssl ecparam -name prime256v1; openssl pkey -in $k -text"),
        ("ec", "cat $k $k"),
        ("ec", f"{BUNDLE} -passout pass:"),
        ("ec", f"{BUNDLE} -passout pass: -keypbe NONE -certpbe NONE -nomac"),
    ],
)
def test_plain_formats(daemon, shell, key, script):
    assert imported(daemon, shell(script, key)).public_key == shell.public[key]


@pytest.mark.parametrize(
    ("key", "script"),
    [
        ("rsa", "openssl pkey -in $k -aes256"),
        ("ec", "openssl pkey -in $k -traditional -aes128"),
        ("ec", "openssl pkey -in $k -traditional -des3"),
        ("ec", "openssl pkcs8 -in $k -topk8 -scrypt -outform DER"),
        ("ec", f"openssl pkcs8 -in $k -topk8 -v1 PBE-MD5-DES {LEGACY}"),
        ("ec", BUNDLE),
        ("ec", f"{BUNDLE} -legacy"),
        ("ec", f"{BUNDLE} -legacy -keypbe PBE-SHA1-RC4-128 -nomac"),
    ],
)
def test_encrypted_formats(daemon, shell, tmp_path, key, script):
    data = shell(f"{script} -passout file:password", key)
    assert imported(daemon, data, "--password-file", shell.password).public_key == shell.public[key]
    (tmp_path / "wrong").write_text("password 2\n")
    assert "wrong password" in refusal(daemon, data, "--password-file", tmp_path / "wrong")
    assert "--password-file" in refusal(daemon, data)


AS_SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "no last line end": lambda text: text.strip().encode(),
}
AS_PASTED = {
    "indented": lambda text: ("key: |\n  " + text.replace("\n", "\n  ")).encode(),
    "on one line": lambda text: text.replace("\n", " ").encode(),
    "in JSON": lambda text: json.dumps({"private_key": text}).encode(),
    "in base64 again": lambda text: base64.b64encode(text.encode()),
}


@pytest.mark.parametrize("how", [*AS_SAVED, *AS_PASTED])
def test_files_as_saved(daemon, shell, tmp_path, how):
    text = shell("openssl pkey -in ec -traditional -aes128 -passout file:password").decode()
    (tmp_path / "password").write_bytes(AS_SAVED.get(how, str.encode)(PASSWORD + "\n"))
    data = (AS_SAVED | AS_PASTED)[how](text)
    key = imported(daemon, data, "--password-file", tmp_path / "password")
    assert key.public_key == shell.public["ec"]


@pytest.mark.parametrize(
    "script", ["cat ca.crt rsa.crt $k.crt $k", f"{BUNDLE} -certfile ca.crt -passout pass:"]
)
def test_the_keys_own_chain_is_kept_in_order(daemon, shell, script):
    chain = [shell("openssl x509 -in $k.crt -outform DER", key) for key in ("ec", "ca")]
    assert list(imported(daemon, shell(script, "ec")).certificate_chain) == chain


@pytest.mark.parametrize("limits", ["", "-pkeyopt rsa_pss_keygen_md:sha256"])
def test_an_rsa_pss_key_goes_with_its_own_certificate(daemon, shell, limits):
    certificate = shell(f"""
        openssl req -x509 -newkey rsa-pss -pkeyopt rsa_keygen_bits:2048 {limits} -nodes \\
            -keyout pss -subj /CN=pss -out pss.crt 2>/dev/null
        openssl x509 -in pss.crt -outform DER
    """)
    for script in ("cat pss pss.crt", f"{BUNDLE} -passout pass:"):
        assert list(imported(daemon, shell(script, "pss")).certificate_chain) == [certificate]

    name = imported(daemon, shell("cat pss")).id
    daemon.cli("key", "set-chain", name, "-", input=certificate)
    assert list(daemon.api.GetKey(key={"id": name}).key.certificate_chain) == [certificate]

    other = imported(daemon, shell("cat rsa pss.crt"))
    assert not other.certificate_chain
    assert "no certificate is for" in failure(
        daemon, "key", "set-chain", other.id, "-", input=certificate
    )
    with pytest.raises(grpc.RpcError, match="not for key"):
        daemon.api.UpdateKey(
            key={"id": other.id}, certificate_chain={"certificates": [certificate]}
        )


def der(tag, *parts):
    contents = b"".join(parts)
    size = len(contents)
    return bytes([tag, size] if size < 128 else [tag, 0x82, *divmod(size, 256)]) + contents


def oid(hex_digits):
    return der(6, bytes.fromhex(hex_digits))


def pkcs8(algorithm, key=bytes(range(1, 35)), public_key=None):
    version, rest = (b"\1", der(0x81, b"\0", public_key)) if public_key else (b"\0", b"")
    return der(0x30, der(2, version), der(0x30, algorithm), der(4, key), rest)


def sec1(*curve):
    return der(0x30, der(2, b"\1"), der(4, bytes(range(1, 33))), *curve)


def pem(label, contents):
    body = base64.encodebytes(contents).decode()
    return f"-----BEGIN {label}-----\n{body}-----END {label}-----\n".encode()


def encrypted(key_info):
    """By hand, since OpenSSL encrypts only keys that it knows. PBES2, with AES-256-CBC."""
    salt, iv, pad = bytes(8), bytes(16), 16 - len(key_info) % 16
    key = hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), salt, 1, 32)
    box = (
        Cipher(algorithms.AES(key), modes.CBC(iv)).encryptor().update(key_info + bytes([pad] * pad))
    )
    derivation = der(0x30, oid("2a864886f70d01050c"), der(0x30, der(4, salt), der(2, b"\1")))
    cipher = der(0x30, oid("60864801650304012a"), der(4, iv))
    scheme = der(0x30, oid("2a864886f70d01050d"), der(0x30, derivation, cipher))
    return der(0x30, scheme, der(4, box))


def pkcs12(bag_type, contents):
    def data(safe):
        return der(0x30, oid("2a864886f70d010701"), der(0xA0, der(4, der(0x30, safe))))

    bag = der(0x30, oid(f"2a864886f70d010c0a01{bag_type:02x}"), der(0xA0, contents))
    return der(0x30, der(2, b"\3"), data(data(bag)))


def containers(key_info):
    yield key_info
    yield pem("PRIVATE KEY", key_info)
    yield pem("ENCRYPTED PRIVATE KEY", encrypted(key_info))
    yield pkcs12(2, encrypted(key_info))


EC, P256 = oid("2a8648ce3d0201"), oid("2a8648ce3d030107")
EXAMPLE = oid("883701")  # 2.999.1
SEED = der(0x80, bytes(32))


@pytest.mark.parametrize(
    ("name", "key_info"),
    [
        ("ML-DSA-65", pkcs8(oid("608648016503040312"), SEED)),
        ("ML-KEM-768", pkcs8(oid("608648016503040402"), der(0x80, bytes(64)))),
        ("SLH-DSA", pkcs8(oid("608648016503040314"), bytes(64))),
        ("ED448", pkcs8(oid("2b6571"), der(4, bytes(57)))),
        ("X25519", pkcs8(oid("2b656e"), der(4, bytes(32)), public_key=bytes(32))),
        ("algorithm (OID 2.999.1)", pkcs8(EXAMPLE)),
        ("curve (OID 2.999.1)", pkcs8(EC + EXAMPLE, sec1())),
        ("damaged", pkcs8(EC + P256)),
        ("damaged", pkcs8(oid("2a864886f70d010101") + der(5))),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_only_a_damaged_key_is_called_damaged(daemon, shell, name, key_info):
    for data in containers(key_info):
        message = refusal(daemon, data, "--password-file", shell.password)
        assert name in message and ("damaged" in message) == (name == "damaged")


def test_other_containers_of_unknown_types(daemon):
    assert "OID 2.999.1" in refusal(daemon, pkcs12(1, pkcs8(EXAMPLE)))
    assert "OID 2.999.1" in refusal(daemon, pem("EC PRIVATE KEY", sec1(der(0xA0, EXAMPLE))))


def test_pkcs8_of_version_2(daemon, shell):
    point = shell.public["ec"][-65:]
    key_info = pkcs8(EC + P256, shell("openssl ec -in ec -outform DER"), public_key=point)
    for data in containers(key_info):
        key = imported(daemon, data, "--password-file", shell.password)
        assert key.public_key == shell.public["ec"]


def rsa_key(p, q, e, qinv_error=0):
    d = pow(e, -1, (p - 1) * (q - 1))
    crt = d % (p - 1), d % (q - 1), pow(q, -1, p) + qinv_error
    numbers = rsa.RSAPrivateNumbers(p, q, d, *crt, rsa.RSAPublicNumbers(e, p * q))
    return numbers.private_key(unsafe_skip_rsa_key_validation=True).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )


def prime(shell, bits, e=65537):
    candidates = (int(shell(f"openssl prime -generate -bits {bits}")) for _ in itertools.count())
    return next(number for number in candidates if number % e != 1)


@pytest.mark.parametrize(("p_bits", "q_bits", "e"), [(600, 1500, 3), (1031, 1024, 2**61 - 1)])
def test_unusual_rsa_keys(daemon, shell, p_bits, q_bits, e):
    p, q = prime(shell, p_bits, e), prime(shell, q_bits, e)
    assert imported(daemon, rsa_key(p, q, e)).type == f"rsa-{p_bits + q_bits}"


def test_inconsistent_rsa_keys(daemon, shell):
    p, q, r = (prime(shell, bits) for bits in (1024, 512, 520))
    assert "not an odd prime" in refusal(daemon, rsa_key(p, q * r, 2**61 - 1))
    assert "CRT coefficient" in refusal(daemon, rsa_key(p, q, 65537, qinv_error=1))


@pytest.mark.parametrize(
    ("script", "text"),
    [
        ("true", "empty"),
        ("echo hello", "openssl pkey"),
        ("cat ec.crt", "certificate but no private key"),
        ("openssl x509 -in ec.crt -outform DER", "certificate but no private key"),
        (
            "openssl pkcs12 -export -nokeys -in ec.crt -passout pass:",
            "certificate but no private key",
        ),
        ("openssl pkey -in ec -pubout", "public key"),
        ("openssl pkey -in ec -pubout -outform DER", "public key"),
        ("openssl rsa -in rsa -RSAPublicKey_out -outform DER", "public key"),
        ("openssl req -new -key ec -subj /CN=x", "certificate request"),
        ("openssl ecparam -name prime256v1", "-genkey"),
        ("head -n 10 rsa", "cut short"),
        ("cat ec ca", "more than one"),
        ("openssl genpkey -algorithm ed448", "ED448"),
        ("openssl ecparam -name secp224r1 -genkey", "secp224r1"),
        ("openssl ecparam -name brainpoolP256r1 -genkey -noout -outform DER", "brainpoolP256r1"),
        ("openssl genpkey -algorithm SM2", "SM2"),
        ("openssl genpkey -algorithm dh -pkeyopt group:ffdhe2048 -outform DER", "(DH)"),
        ("openssl dsaparam -genkey -noout 1024 | openssl pkey -traditional", "(DSA)"),
        ("printf 'Private-key-format: v1.3\\nAlgorithm: 13\\nPrivateKey: AAAA\\n'", "BIND"),
        ("sed 's/EC PRIV/TSS2 PRIV/' ec", "'TSS2 PRIVATE KEY'"),
        ("openssl genrsa -primes 3 2048", "multi-prime"),
        ("openssl genrsa 1024", "allow_weak_keys"),
        ("openssl genrsa 512", "512 bits"),
        ("head -c 2000000 /dev/zero", "limit"),
    ],
)
def test_what_is_no_usable_key(daemon, shell, script, text):
    message = refusal(daemon, shell(script))
    assert text in message
    assert ("damaged" in message) == (text in ("cut short", "openssl pkey"))


def test_offline_sealing(daemon, shell, tmp_path):
    pem = tmp_path / "import.pem"
    fingerprint = json_of(daemon, "store", "import-key", "-o", pem)["fingerprint"]
    pem.write_bytes(AS_SAVED["utf-16"](pem.read_text()))
    seal = ("key", "seal", "--import-key", pem, "--json", "--fingerprint")

    made = offline(*seal, fingerprint, "--type", "p384", "-o", tmp_path / "made")
    key = imported(daemon, (tmp_path / "made").read_bytes())
    assert hashlib.sha256(key.public_key).hexdigest() == json.loads(made.stdout)["fingerprint"]
    assert (
        "exists"
        in offline(*seal, fingerprint, "--type", "p256", "-o", tmp_path / "made", status=1).stderr
    )

    offline(*seal, fingerprint.upper(), shell.password.with_name("rsa"), "-o", tmp_path / "read")
    envelope = (tmp_path / "read").read_bytes()
    assert imported(daemon, envelope).public_key == shell.public["rsa"]
    assert "envelope" in refusal(daemon, envelope[:-1] + bytes([envelope[-1] ^ 1]))

    wrong = offline(*seal, "0" * 64, "--type", "p256", "-o", tmp_path / "never", status=1)
    assert "fingerprint" in wrong.stderr and not (tmp_path / "never").exists()
