from pudica.v1 import keys_pb2 as _keys_pb2
from pudica.v1 import status_pb2 as _status_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

APPROVAL_ACTION_DELETE: ApprovalAction
APPROVAL_ACTION_UNSPECIFIED: ApprovalAction
APPROVAL_ACTION_UPDATE: ApprovalAction
APPROVAL_ACTION_USE: ApprovalAction
APPROVAL_STATE_DENIED: ApprovalState
APPROVAL_STATE_EXPIRED: ApprovalState
APPROVAL_STATE_OPEN: ApprovalState
APPROVAL_STATE_PENDING: ApprovalState
APPROVAL_STATE_SPENT: ApprovalState
APPROVAL_STATE_UNSPECIFIED: ApprovalState
DESCRIPTOR: _descriptor.FileDescriptor

class Approval(_message.Message):
    __slots__ = ["approvers", "create_time", "denied_by", "expire_time", "grants", "grants_missing", "id", "key_id", "key_uid", "requester", "state", "terms", "used"]
    APPROVERS_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    DENIED_BY_FIELD_NUMBER: _ClassVar[int]
    EXPIRE_TIME_FIELD_NUMBER: _ClassVar[int]
    GRANTS_FIELD_NUMBER: _ClassVar[int]
    GRANTS_MISSING_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_UID_FIELD_NUMBER: _ClassVar[int]
    REQUESTER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    USED_FIELD_NUMBER: _ClassVar[int]
    approvers: _containers.RepeatedScalarFieldContainer[str]
    create_time: int
    denied_by: str
    expire_time: int
    grants: _containers.RepeatedCompositeFieldContainer[ApprovalGrant]
    grants_missing: int
    id: str
    key_id: str
    key_uid: str
    requester: str
    state: ApprovalState
    terms: ApprovalTerms
    used: int
    def __init__(self, id: _Optional[str] = ..., key_id: _Optional[str] = ..., key_uid: _Optional[str] = ..., terms: _Optional[_Union[ApprovalTerms, _Mapping]] = ..., requester: _Optional[str] = ..., state: _Optional[_Union[ApprovalState, str]] = ..., used: _Optional[int] = ..., grants: _Optional[_Iterable[_Union[ApprovalGrant, _Mapping]]] = ..., grants_missing: _Optional[int] = ..., approvers: _Optional[_Iterable[str]] = ..., denied_by: _Optional[str] = ..., create_time: _Optional[int] = ..., expire_time: _Optional[int] = ...) -> None: ...

class ApprovalGrant(_message.Message):
    __slots__ = ["approver", "time"]
    APPROVER_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    approver: str
    time: int
    def __init__(self, approver: _Optional[str] = ..., time: _Optional[int] = ...) -> None: ...

class ApprovalRef(_message.Message):
    __slots__ = ["id"]
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class ApprovalResponse(_message.Message):
    __slots__ = ["approval", "protection"]
    APPROVAL_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    approval: Approval
    protection: _status_pb2.Protection
    def __init__(self, approval: _Optional[_Union[Approval, _Mapping]] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class ApprovalTerms(_message.Message):
    __slots__ = ["action", "digest", "minutes", "note", "uses"]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    MINUTES_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    USES_FIELD_NUMBER: _ClassVar[int]
    action: ApprovalAction
    digest: bytes
    minutes: int
    note: str
    uses: int
    def __init__(self, action: _Optional[_Union[ApprovalAction, str]] = ..., uses: _Optional[int] = ..., minutes: _Optional[int] = ..., digest: _Optional[bytes] = ..., note: _Optional[str] = ...) -> None: ...

class ListApprovalsRequest(_message.Message):
    __slots__ = ["all", "page_token"]
    ALL_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    all: bool
    page_token: str
    def __init__(self, all: bool = ..., page_token: _Optional[str] = ...) -> None: ...

class ListApprovalsResponse(_message.Message):
    __slots__ = ["approvals", "next_page_token", "protection"]
    APPROVALS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    approvals: _containers.RepeatedCompositeFieldContainer[Approval]
    next_page_token: str
    protection: _status_pb2.Protection
    def __init__(self, approvals: _Optional[_Iterable[_Union[Approval, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class RequestApprovalRequest(_message.Message):
    __slots__ = ["key", "request_id", "terms"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    TERMS_FIELD_NUMBER: _ClassVar[int]
    key: _keys_pb2.KeyRef
    request_id: str
    terms: ApprovalTerms
    def __init__(self, key: _Optional[_Union[_keys_pb2.KeyRef, _Mapping]] = ..., terms: _Optional[_Union[ApprovalTerms, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class ApprovalAction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class ApprovalState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
