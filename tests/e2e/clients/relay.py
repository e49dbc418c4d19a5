"""A relay on loopback, before a daemon's port, that can lose or delay what it carries."""

import contextlib
import select
import socket
import socketserver
import threading
import time


class Relay(socketserver.ThreadingTCPServer):
    def __init__(self, endpoint):
        super().__init__(("127.0.0.1", 0), None)
        host, port = endpoint.split(":")
        self.target = host, int(port)
        self.endpoint = f"127.0.0.1:{self.server_address[1]}"
        self.accepted = 0
        self.open = set()  # The connections that the client has not closed.
        self.silent = set()
        self.delay = 0  # Seconds for which a daemon's bytes wait, from when a client last sent any.
        self.capacity = float("inf")  # A connection falls silent after so many of a daemon's bytes.

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        for client in list(self.open):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)
        self.server_close()

    def forget_connections(self):
        """As a firewall does: neither end is told, and new connections work."""
        self.silent |= self.open

    def finish_request(self, client, _):
        self.accepted += 1
        self.open.add(client)
        with contextlib.suppress(OSError), socket.create_connection(self.target) as daemon:
            self._carry(client, daemon)
        self.open.remove(client)

    def _carry(self, client, daemon):
        carried, held_until = 0, 0
        while True:
            is_silent = client in self.silent or carried > self.capacity
            wait = max(held_until - time.monotonic(), 0)
            sources = [client] if is_silent or wait else [client, daemon]
            for source in select.select(sources, [], [], wait or None)[0]:
                data = source.recv(4096)
                if source is client and not data:
                    return
                if is_silent or client in self.silent:
                    continue
                if source is client:
                    daemon.sendall(data)
                    held_until = held_until if wait else time.monotonic() + self.delay
                elif data:
                    client.sendall(data)
                    carried += len(data)
                else:
                    return
