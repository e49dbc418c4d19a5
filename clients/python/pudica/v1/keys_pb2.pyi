from pudica.v1 import status_pb2 as _status_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
KEY_STATE_DAMAGED: KeyState
KEY_STATE_DELETED: KeyState
KEY_STATE_DESTROYED: KeyState
KEY_STATE_DISABLED: KeyState
KEY_STATE_ENABLED: KeyState
KEY_STATE_UNSPECIFIED: KeyState
OPERATION_DECRYPT: Operation
OPERATION_RAW: Operation
OPERATION_SIGN: Operation
OPERATION_UNSPECIFIED: Operation
PROVENANCE_GENERATED_IN_ENGINE: Provenance
PROVENANCE_GENERATED_ON_HOST: Provenance
PROVENANCE_IMPORTED: Provenance
PROVENANCE_UNSPECIFIED: Provenance

class CertificateChain(_message.Message):
    __slots__ = ["certificates"]
    CERTIFICATES_FIELD_NUMBER: _ClassVar[int]
    certificates: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, certificates: _Optional[_Iterable[bytes]] = ...) -> None: ...

class ChangeKeyStateRequest(_message.Message):
    __slots__ = ["key"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: KeyRef
    def __init__(self, key: _Optional[_Union[KeyRef, _Mapping]] = ...) -> None: ...

class CreateKeyRequest(_message.Message):
    __slots__ = ["id", "request_id", "settings", "type"]
    ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    id: str
    request_id: str
    settings: KeySettings
    type: str
    def __init__(self, id: _Optional[str] = ..., type: _Optional[str] = ..., settings: _Optional[_Union[KeySettings, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class DeleteKeyRequest(_message.Message):
    __slots__ = ["key", "now"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    NOW_FIELD_NUMBER: _ClassVar[int]
    key: KeyRef
    now: bool
    def __init__(self, key: _Optional[_Union[KeyRef, _Mapping]] = ..., now: bool = ...) -> None: ...

class FindKeysRequest(_message.Message):
    __slots__ = ["pkcs11_id", "pkcs11_label"]
    PKCS11_ID_FIELD_NUMBER: _ClassVar[int]
    PKCS11_LABEL_FIELD_NUMBER: _ClassVar[int]
    pkcs11_id: bytes
    pkcs11_label: bytes
    def __init__(self, pkcs11_id: _Optional[bytes] = ..., pkcs11_label: _Optional[bytes] = ...) -> None: ...

class FindKeysResponse(_message.Message):
    __slots__ = ["by_label", "keys", "protection"]
    BY_LABEL_FIELD_NUMBER: _ClassVar[int]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    by_label: bool
    keys: _containers.RepeatedCompositeFieldContainer[Key]
    protection: _status_pb2.Protection
    def __init__(self, keys: _Optional[_Iterable[_Union[Key, _Mapping]]] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ..., by_label: bool = ...) -> None: ...

class GetImportKeyRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetImportKeyResponse(_message.Message):
    __slots__ = ["allow_weak_keys", "identity_key", "identity_signature", "protection", "public_key", "takes_bound_envelopes"]
    ALLOW_WEAK_KEYS_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_KEY_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    TAKES_BOUND_ENVELOPES_FIELD_NUMBER: _ClassVar[int]
    allow_weak_keys: bool
    identity_key: bytes
    identity_signature: bytes
    protection: _status_pb2.Protection
    public_key: bytes
    takes_bound_envelopes: bool
    def __init__(self, public_key: _Optional[bytes] = ..., allow_weak_keys: bool = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ..., identity_key: _Optional[bytes] = ..., identity_signature: _Optional[bytes] = ..., takes_bound_envelopes: bool = ...) -> None: ...

class GetKeyRequest(_message.Message):
    __slots__ = ["key"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    key: KeyRef
    def __init__(self, key: _Optional[_Union[KeyRef, _Mapping]] = ...) -> None: ...

class ImportKeyRequest(_message.Message):
    __slots__ = ["envelope", "id", "request_id", "settings"]
    ENVELOPE_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    envelope: bytes
    id: str
    request_id: str
    settings: KeySettings
    def __init__(self, id: _Optional[str] = ..., envelope: _Optional[bytes] = ..., settings: _Optional[_Union[KeySettings, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class Key(_message.Message):
    __slots__ = ["allowed_operations", "certificate_chain", "certificate_names", "create_time", "destroy_time", "id", "label", "limits", "pkcs11_id", "pkcs11_label", "provenance", "public_key", "public_key_names", "quota_use", "session", "state", "type", "uid", "yielding_labels"]
    ALLOWED_OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_CHAIN_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_NAMES_FIELD_NUMBER: _ClassVar[int]
    CREATE_TIME_FIELD_NUMBER: _ClassVar[int]
    DESTROY_TIME_FIELD_NUMBER: _ClassVar[int]
    ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    PKCS11_ID_FIELD_NUMBER: _ClassVar[int]
    PKCS11_LABEL_FIELD_NUMBER: _ClassVar[int]
    PROVENANCE_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_NAMES_FIELD_NUMBER: _ClassVar[int]
    QUOTA_USE_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    TYPE_FIELD_NUMBER: _ClassVar[int]
    UID_FIELD_NUMBER: _ClassVar[int]
    YIELDING_LABELS_FIELD_NUMBER: _ClassVar[int]
    allowed_operations: _containers.RepeatedScalarFieldContainer[Operation]
    certificate_chain: _containers.RepeatedScalarFieldContainer[bytes]
    certificate_names: Pkcs11Names
    create_time: int
    destroy_time: int
    id: str
    label: str
    limits: Limits
    pkcs11_id: bytes
    pkcs11_label: bytes
    provenance: Provenance
    public_key: bytes
    public_key_names: Pkcs11Names
    quota_use: QuotaUse
    session: bool
    state: KeyState
    type: str
    uid: str
    yielding_labels: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, id: _Optional[str] = ..., uid: _Optional[str] = ..., label: _Optional[str] = ..., type: _Optional[str] = ..., state: _Optional[_Union[KeyState, str]] = ..., public_key: _Optional[bytes] = ..., allowed_operations: _Optional[_Iterable[_Union[Operation, str]]] = ..., provenance: _Optional[_Union[Provenance, str]] = ..., pkcs11_id: _Optional[bytes] = ..., certificate_chain: _Optional[_Iterable[bytes]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., create_time: _Optional[int] = ..., destroy_time: _Optional[int] = ..., quota_use: _Optional[_Union[QuotaUse, _Mapping]] = ..., pkcs11_label: _Optional[bytes] = ..., public_key_names: _Optional[_Union[Pkcs11Names, _Mapping]] = ..., certificate_names: _Optional[_Union[Pkcs11Names, _Mapping]] = ..., yielding_labels: _Optional[_Iterable[bytes]] = ..., session: bool = ...) -> None: ...

class KeyRef(_message.Message):
    __slots__ = ["id", "label", "uid"]
    ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    UID_FIELD_NUMBER: _ClassVar[int]
    id: str
    label: str
    uid: str
    def __init__(self, id: _Optional[str] = ..., label: _Optional[str] = ..., uid: _Optional[str] = ...) -> None: ...

class KeyResponse(_message.Message):
    __slots__ = ["key", "protection"]
    KEY_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    key: Key
    protection: _status_pb2.Protection
    def __init__(self, key: _Optional[_Union[Key, _Mapping]] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class KeySettings(_message.Message):
    __slots__ = ["allowed_operations", "certificate_chain", "certificate_names", "label", "limits", "pkcs11_id", "pkcs11_label", "public_key_names", "session"]
    ALLOWED_OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_CHAIN_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_NAMES_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    PKCS11_ID_FIELD_NUMBER: _ClassVar[int]
    PKCS11_LABEL_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_NAMES_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    allowed_operations: _containers.RepeatedScalarFieldContainer[Operation]
    certificate_chain: _containers.RepeatedScalarFieldContainer[bytes]
    certificate_names: Pkcs11Names
    label: str
    limits: Limits
    pkcs11_id: bytes
    pkcs11_label: bytes
    public_key_names: Pkcs11Names
    session: bool
    def __init__(self, label: _Optional[str] = ..., pkcs11_id: _Optional[bytes] = ..., allowed_operations: _Optional[_Iterable[_Union[Operation, str]]] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., certificate_chain: _Optional[_Iterable[bytes]] = ..., pkcs11_label: _Optional[bytes] = ..., public_key_names: _Optional[_Union[Pkcs11Names, _Mapping]] = ..., certificate_names: _Optional[_Union[Pkcs11Names, _Mapping]] = ..., session: bool = ...) -> None: ...

class Limits(_message.Message):
    __slots__ = ["burst", "daily", "in_flight", "rate"]
    BURST_FIELD_NUMBER: _ClassVar[int]
    DAILY_FIELD_NUMBER: _ClassVar[int]
    IN_FLIGHT_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    burst: int
    daily: int
    in_flight: int
    rate: float
    def __init__(self, rate: _Optional[float] = ..., burst: _Optional[int] = ..., in_flight: _Optional[int] = ..., daily: _Optional[int] = ...) -> None: ...

class ListKeysRequest(_message.Message):
    __slots__ = ["page_size", "page_token", "session"]
    PAGE_SIZE_FIELD_NUMBER: _ClassVar[int]
    PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    page_size: int
    page_token: str
    session: bool
    def __init__(self, page_size: _Optional[int] = ..., page_token: _Optional[str] = ..., session: bool = ...) -> None: ...

class ListKeysResponse(_message.Message):
    __slots__ = ["keys", "next_page_token", "protection"]
    KEYS_FIELD_NUMBER: _ClassVar[int]
    NEXT_PAGE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    keys: _containers.RepeatedCompositeFieldContainer[Key]
    next_page_token: str
    protection: _status_pb2.Protection
    def __init__(self, keys: _Optional[_Iterable[_Union[Key, _Mapping]]] = ..., next_page_token: _Optional[str] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class OperationSet(_message.Message):
    __slots__ = ["operations"]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    operations: _containers.RepeatedScalarFieldContainer[Operation]
    def __init__(self, operations: _Optional[_Iterable[_Union[Operation, str]]] = ...) -> None: ...

class Pkcs11Names(_message.Message):
    __slots__ = ["id", "label"]
    ID_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    id: bytes
    label: bytes
    def __init__(self, label: _Optional[bytes] = ..., id: _Optional[bytes] = ...) -> None: ...

class QuotaUse(_message.Message):
    __slots__ = ["burst_left", "day_end_time", "in_flight", "limits", "used_today"]
    BURST_LEFT_FIELD_NUMBER: _ClassVar[int]
    DAY_END_TIME_FIELD_NUMBER: _ClassVar[int]
    IN_FLIGHT_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    USED_TODAY_FIELD_NUMBER: _ClassVar[int]
    burst_left: int
    day_end_time: int
    in_flight: int
    limits: Limits
    used_today: int
    def __init__(self, limits: _Optional[_Union[Limits, _Mapping]] = ..., used_today: _Optional[int] = ..., day_end_time: _Optional[int] = ..., burst_left: _Optional[int] = ..., in_flight: _Optional[int] = ...) -> None: ...

class StoreSessionKeyRequest(_message.Message):
    __slots__ = ["id", "key", "request_id", "settings"]
    ID_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    id: str
    key: KeyRef
    request_id: str
    settings: KeySettings
    def __init__(self, key: _Optional[_Union[KeyRef, _Mapping]] = ..., id: _Optional[str] = ..., settings: _Optional[_Union[KeySettings, _Mapping]] = ..., request_id: _Optional[str] = ...) -> None: ...

class SuggestKeyIdRequest(_message.Message):
    __slots__ = ["session", "wish"]
    SESSION_FIELD_NUMBER: _ClassVar[int]
    WISH_FIELD_NUMBER: _ClassVar[int]
    session: bool
    wish: bytes
    def __init__(self, wish: _Optional[bytes] = ..., session: bool = ...) -> None: ...

class SuggestKeyIdResponse(_message.Message):
    __slots__ = ["id", "may_decrypt", "protection"]
    ID_FIELD_NUMBER: _ClassVar[int]
    MAY_DECRYPT_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    id: str
    may_decrypt: bool
    protection: _status_pb2.Protection
    def __init__(self, id: _Optional[str] = ..., may_decrypt: bool = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class UpdateKeyRequest(_message.Message):
    __slots__ = ["allowed_operations", "burst", "certificate_chain", "certificate_names", "daily", "in_flight", "key", "label", "move_label", "pkcs11_id", "pkcs11_label", "public_key_names", "rate"]
    ALLOWED_OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    BURST_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_CHAIN_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_NAMES_FIELD_NUMBER: _ClassVar[int]
    DAILY_FIELD_NUMBER: _ClassVar[int]
    IN_FLIGHT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    LABEL_FIELD_NUMBER: _ClassVar[int]
    MOVE_LABEL_FIELD_NUMBER: _ClassVar[int]
    PKCS11_ID_FIELD_NUMBER: _ClassVar[int]
    PKCS11_LABEL_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_NAMES_FIELD_NUMBER: _ClassVar[int]
    RATE_FIELD_NUMBER: _ClassVar[int]
    allowed_operations: OperationSet
    burst: int
    certificate_chain: CertificateChain
    certificate_names: Pkcs11Names
    daily: int
    in_flight: int
    key: KeyRef
    label: str
    move_label: bool
    pkcs11_id: bytes
    pkcs11_label: bytes
    public_key_names: Pkcs11Names
    rate: float
    def __init__(self, key: _Optional[_Union[KeyRef, _Mapping]] = ..., label: _Optional[str] = ..., move_label: bool = ..., pkcs11_id: _Optional[bytes] = ..., certificate_chain: _Optional[_Union[CertificateChain, _Mapping]] = ..., allowed_operations: _Optional[_Union[OperationSet, _Mapping]] = ..., rate: _Optional[float] = ..., burst: _Optional[int] = ..., in_flight: _Optional[int] = ..., daily: _Optional[int] = ..., pkcs11_label: _Optional[bytes] = ..., public_key_names: _Optional[_Union[Pkcs11Names, _Mapping]] = ..., certificate_names: _Optional[_Union[Pkcs11Names, _Mapping]] = ...) -> None: ...

class KeyState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Operation(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Provenance(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
