"""Ways to misuse a connection, and a program that keeps at them for a time.

Usage: python -m callers.abuses SECONDS PAUSE ABUSE,... (SOCKET UID | OWN_ADDRESS:PORT PEM_FILE)
It prints a line after its first round, and ends early when its standard input does.
"""

import collections
import contextlib
import os
import resource
import select
import socket
import ssl
import sys
import time

from callers import http2
from callers.http2 import field, frame, message

API = "/pudica.v1.Pudica/"
HEALTH = "/grpc.health.v1.Health/"
REFLECTION = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
STREAMS = 250
MIB = 1 << 20
ABUSES = {}


def abuse(connections):
    """Registers what to do with each of so many connections, which are then kept open."""

    def register(function):
        ABUSES[function.__name__] = (function, connections)
        return function

    return register


@abuse(connections=12)
def stalled_uploads(connection):
    almost = message(bytes(4 * MIB - 17), size=4 * MIB - 16)
    paths = [API + "Sign", HEALTH + "Check", API + "SignStream"] * 10
    connection.upload({connection.open(path): almost for path in paths})


@abuse(connections=1)
def endless_upload(connection):
    stream = connection.open(REFLECTION)
    connection.upload({stream: message(b"", size=(1 << 31) - 1)})
    for _ in range(128):
        connection.upload({stream: bytes(4 * MIB)})


@abuse(connections=80)
def bare_headers(connection):
    for number in range(STREAMS):
        connection.open(API + "Sign" if number % 2 else HEALTH + "Check")


@abuse(connections=1)
def endless_headers(connection):
    stream, opening = connection.headers(API + "Sign", flags=0)
    # A literal header whose value claims 512 MiB.
    connection.socket.sendall(
        opening + frame(http2.CONTINUATION, stream, b"\0\1x\x7f\x81\xff\xff\xff\1")
    )
    more = frame(http2.CONTINUATION, stream, b"a" * http2.LONGEST_FRAME) * 64
    for _ in range(500):
        connection.socket.sendall(more)


@abuse(connections=1)
def rapid_resets(connection):
    opened = (connection.headers(API + "Sign") for _ in range(50_000))
    connection.socket.sendall(
        b"".join(opening + frame(http2.RESET, stream, bytes(4)) for stream, opening in opened)
    )


@abuse(connections=1)
def empty_frames(connection):
    unknown_frames = frame(0x77, 0) * 100_000
    for _ in range(400):
        connection.socket.sendall(unknown_frames)


@abuse(connections=12)
def unread_answers(connection):
    question = message(field(4, b"pudica.v1.Pudica"))
    connection.upload({connection.open(REFLECTION): question * 100 for _ in range(STREAMS)})


@abuse(connections=2)
def long_symbols(connection):
    question = message(field(4, b"a." * 80_000))
    connection.upload({connection.open(REFLECTION): question for _ in range(20)})


@abuse(connections=2100)
def idle_connections(connection):
    pass


@abuse(connections=4)
def floods(connection):
    key = field(1, field(1, b"victim"))
    for _ in range(STREAMS // 3):
        for method in ("EnableKey", "GetKey"):
            connection.call(API + method, key)
        connection.call(API + "CreateKey", field(1, b"victim-2") + field(2, b"p256"))
        connection.listen(0)


def connector(where, who):
    if where.startswith("/"):
        os.setuid(int(who))

        def connect():
            made = socket.socket(socket.AF_UNIX)
            made.settimeout(5)
            made.connect(where)
            return made

        return connect
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.load_cert_chain(who)
    context.set_alpn_protocols(["h2"])
    own_address, port = where.split(":")
    return lambda: context.wrap_socket(
        socket.create_connection(("127.0.0.1", int(port)), 5, (own_address, 0))
    )


def main(seconds, pause, names, where, who):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    "".encode("idna")  # The codec's file may be out of another uid's reach.
    connect = connector(where, who)
    chosen = [ABUSES[name] for name in names.split(",")]
    kept = [collections.deque(maxlen=connections) for _, connections in chosen]
    end = time.monotonic() + float(seconds)

    def goes_on(wait=0.0):
        return time.monotonic() < end and not select.select([sys.stdin], [], [], wait)[0]

    while True:
        for (act, connections), held in zip(chosen, kept, strict=True):
            for _ in range(connections):
                if not goes_on():
                    return
                with contextlib.suppress(OSError):
                    held.append(http2.Connection(connect()))
                    act(held[-1])
        print("a round is done", flush=True)
        if not goes_on(float(pause)):
            return


if __name__ == "__main__":
    main(*sys.argv[1:])
