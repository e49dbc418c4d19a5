"""Finds and makes keys, and asks for approvals."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal, Self

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from google.protobuf.message import Message

from pudica.keys import AnyKey, load_key
from pudica.settings import Settings, StrPath
from pudica.transport import Transport
from pudica.v1 import approvals_pb2, keys_pb2, status_pb2

_SECONDS_TO_CREATE = 120  # The daemon makes RSA keys at low priority.


class Client:
    """A connection to one daemon, or to several that share their keys. Threads may share it.

    What is not given comes from the environment, then from client.toml. Like any gRPC client, it
    must be made after a fork and not before.
    """

    def __init__(
        self,
        endpoint: str | Sequence[str] | None = None,
        *,
        config: StrPath | None = None,
        tls_ca: StrPath | None = None,
        tls_cert: StrPath | None = None,
        tls_key: StrPath | None = None,
        tls_server_name: str | None = None,
        timeout: float | None = None,
    ) -> None:
        self.settings = Settings.load(
            config,
            endpoint=endpoint,
            tls_ca=tls_ca,
            tls_cert=tls_cert,
            tls_key=tls_key,
            tls_server_name=tls_server_name,
            timeout=timeout,
        )
        self._transport = Transport(self.settings)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def _wrap(self, response: keys_pb2.KeyResponse) -> AnyKey:
        return load_key(self._transport, response.key)

    def key(
        self, id: str | None = None, *, label: str | None = None, uid: str | None = None
    ) -> AnyKey:
        """The key with an ID or a label. With `uid`, it is that very key or an error."""
        if (id is None) == (label is None):
            raise TypeError("give either an ID or a label")
        request = keys_pb2.GetKeyRequest(key=keys_pb2.KeyRef(id=id, label=label, uid=uid))
        return self._wrap(self._transport.call("GetPublicKey", request, keys_pb2.KeyResponse))

    def create_key(self, id: str, type: str, *, label: str | None = None) -> AnyKey:
        """Generates a key that signs. `type` is the API's name, such as p256 or rsa-3072."""
        request = keys_pb2.CreateKeyRequest(
            id=id, type=type, settings={"label": label}, request_id=str(uuid.uuid4())
        )
        return self._wrap(
            self._transport.call("CreateKey", request, keys_pb2.KeyResponse, _SECONDS_TO_CREATE)
        )

    def set_certificate_chain(self, key: AnyKey, chain: Iterable[x509.Certificate]) -> AnyKey:
        """Stores a chain, the key's own certificate first, and returns the key with it."""
        request = keys_pb2.UpdateKeyRequest(
            key=keys_pb2.KeyRef(id=key.id, uid=key.uid),
            certificate_chain={"certificates": [each.public_bytes(Encoding.DER) for each in chain]},
        )
        return self._wrap(self._transport.call("UpdateKey", request, keys_pb2.KeyResponse))

    def list_keys(self) -> Iterator[keys_pb2.Key]:
        """Describes each key that the caller may read, in any state."""
        request = keys_pb2.ListKeysRequest()
        while True:
            page = self._transport.call("ListKeys", request, keys_pb2.ListKeysResponse)
            yield from page.keys
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def _call_for_approval(self, method: str, request: Message) -> approvals_pb2.Approval:
        return self._transport.call(method, request, approvals_pb2.ApprovalResponse).approval

    def request_approval(
        self,
        key: AnyKey,
        action: Literal["use", "delete", "update"] = "use",
        *,
        uses: int | None = None,
        minutes: int | None = None,
        digest: bytes | None = None,
        note: str | None = None,
    ) -> approvals_pb2.Approval:
        """Asks a key's approvers for what would otherwise fail as APPROVAL_REQUIRED."""
        terms = approvals_pb2.ApprovalTerms(
            action=f"APPROVAL_ACTION_{action.upper()}",
            uses=uses,
            minutes=minutes,
            digest=digest,
            note=note,
        )
        request = approvals_pb2.RequestApprovalRequest(
            key=keys_pb2.KeyRef(id=key.id, uid=key.uid), terms=terms, request_id=str(uuid.uuid4())
        )
        return self._call_for_approval("RequestApproval", request)

    def approval(self, id: str) -> approvals_pb2.Approval:
        """Describes an approval as it stands now."""
        return self._call_for_approval("GetApproval", approvals_pb2.ApprovalRef(id=id))

    def grant_approval(self, id: str) -> approvals_pb2.Approval:
        """Agrees to someone else's request."""
        return self._call_for_approval("GrantApproval", approvals_pb2.ApprovalRef(id=id))

    def deny_approval(self, id: str) -> approvals_pb2.Approval:
        """Refuses a request, closes an open approval, or withdraws the caller's own."""
        return self._call_for_approval("DenyApproval", approvals_pb2.ApprovalRef(id=id))

    def list_approvals(self, *, all: bool = False) -> Iterator[approvals_pb2.Approval]:
        """Describes those that the caller may see: pending and open ones, or `all`."""
        request = approvals_pb2.ListApprovalsRequest(all=all)
        while True:
            page = self._transport.call(
                "ListApprovals", request, approvals_pb2.ListApprovalsResponse
            )
            yield from page.approvals
            if not page.next_page_token:
                return
            request.page_token = page.next_page_token

    def status(self) -> status_pb2.Status:
        """Describes the daemon, and the protection that it has in force."""
        return self._transport.call("GetStatus", status_pb2.GetStatusRequest(), status_pb2.Status)
