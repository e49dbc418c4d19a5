"""Debian's etcd on loopback, and a way to cut a node off from it."""

import contextlib
import json
import os
import select
import shutil
import socket
import subprocess
import threading

from support.daemon import free_port, wait_for


class Etcd:
    """With `ca`, the folder of a CA that has issued `etcd` and `client`, it demands mutual TLS."""

    def __init__(self, folder, size=1, ca=None):
        self.folder = folder
        self.ca = ca
        ports = set()
        while len(ports) < 2 * size:
            ports.add(free_port())
        self.members = [f"127.0.0.1:{ports.pop()}" for _ in range(size)]
        self.peers = [f"http://127.0.0.1:{port}" for port in ports]
        self.processes = {}

    def __enter__(self):
        try:
            self.start(*range(len(self.members)))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for member in list(self.processes):
            self.kill(member)

    def url(self, prefix=""):
        return f"etcd://{','.join(self.members)}{prefix}"

    def _identity(self, member):
        return [
            f"--name=m{member}",
            f"--data-dir={self.folder}/m{member}",
            f"--initial-advertise-peer-urls={self.peers[member]}",
            "--initial-cluster=" + ",".join(f"m{i}={url}" for i, url in enumerate(self.peers)),
        ]

    def start(self, *members):
        for member in members:
            url = f"{'https' if self.ca else 'http'}://{self.members[member]}"
            flags = [f"--listen-client-urls={url}", f"--advertise-client-urls={url}"]
            flags += [f"--listen-peer-urls={self.peers[member]}", "--logger=zap"]
            if self.ca:
                flags += [f"--cert-file={self.ca}/etcd.pem", f"--key-file={self.ca}/etcd.key"]
                flags += [f"--trusted-ca-file={self.ca}/ca.pem", "--client-cert-auth"]
            with (self.folder / f"m{member}.log").open("a") as log:
                command = ["etcd", *self._identity(member), *flags]
                self.processes[member] = subprocess.Popen(command, stderr=log)
        wait_for(lambda: self.ctl("endpoint", "health", check=False), "etcd")

    def kill(self, member):
        process = self.processes.pop(member)
        process.kill()
        process.wait()

    def ctl(self, *arguments, check=True):
        """etcdctl's output, or None if it fails."""
        endpoints = ",".join(self.members[member] for member in self.processes or [0])
        flags = [f"--endpoints={endpoints}", "--write-out=json"]
        if self.ca:
            flags += [f"--cacert={self.ca}/ca.pem", f"--cert={self.ca}/client.pem"]
            flags += [f"--key={self.ca}/client.key"]
        env = {"PATH": os.environ["PATH"], "ETCDCTL_API": "3"}
        result = subprocess.run(["etcdctl", *flags, *arguments], capture_output=True, env=env)
        assert not check or result.returncode == 0, result.stderr
        return None if result.returncode else result.stdout

    def _statuses(self):
        return {
            each["Endpoint"]: each["Status"] for each in json.loads(self.ctl("endpoint", "status"))
        }

    def leader(self):
        for endpoint, status in self._statuses().items():
            if status["header"]["member_id"] == status.get("leader"):
                return self.members.index(endpoint)
        raise AssertionError("etcd has no leader")

    def compact(self):
        newest = max(status["header"]["revision"] for status in self._statuses().values())
        self.ctl("compact", "--physical", str(newest))

    def go_back_to(self, snapshot):
        members = list(self.processes)
        for member in members:
            self.kill(member)
            shutil.rmtree(self.folder / f"m{member}")
            self.ctl("snapshot", "restore", snapshot, *self._identity(member))
        self.start(*members)


class Cable:
    """Relays to each member. While `cut` is set it passes nothing, and closes nothing either."""

    def __init__(self, etcd):
        self.cut = False
        self._open = True
        self._targets = {socket.create_server(("127.0.0.1", 0)): each for each in etcd.members}
        self.url = "etcd://" + ",".join(f"127.0.0.1:{s.getsockname()[1]}" for s in self._targets)
        self._peers = {}
        self._thread = threading.Thread(target=self._relay)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._open = False
        self._thread.join()
        for each in [*self._targets, *self._peers]:
            each.close()

    def _relay(self):
        while self._open:
            watched = [] if self.cut else [*self._targets, *self._peers]
            for ready in select.select(watched, [], [], 0.05)[0]:
                if self.cut:
                    break
                if ready in self._targets:
                    self._connect(ready)
                elif ready in self._peers:
                    self._forward(ready)

    def _connect(self, listener):
        near = listener.accept()[0]
        try:
            far = socket.create_connection(tuple(self._targets[listener].split(":")))
        except OSError:
            near.close()
            return
        for end in (near, far):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._peers |= {near: far, far: near}

    def _forward(self, source):
        with contextlib.suppress(OSError):
            if data := source.recv(65536):
                self._peers[source].sendall(data)
                return
        other = self._peers.pop(source)
        del self._peers[other]
        source.close()
        other.close()
