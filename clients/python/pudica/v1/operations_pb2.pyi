from pudica.v1 import keys_pb2 as _keys_pb2
from pudica.v1 import status_pb2 as _status_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
ECDSA_ENCODING_DER: EcdsaEncoding
ECDSA_ENCODING_RAW: EcdsaEncoding
ECDSA_ENCODING_UNSPECIFIED: EcdsaEncoding
HASH_SHA1: Hash
HASH_SHA224: Hash
HASH_SHA256: Hash
HASH_SHA384: Hash
HASH_SHA512: Hash
HASH_UNSPECIFIED: Hash
PADDING_PKCS1: Padding
PADDING_PSS: Padding
PADDING_UNSPECIFIED: Padding

class DecryptRequest(_message.Message):
    __slots__ = ["ciphertext", "hash", "key", "mgf1_hash", "oaep_label"]
    CIPHERTEXT_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    MGF1_HASH_FIELD_NUMBER: _ClassVar[int]
    OAEP_LABEL_FIELD_NUMBER: _ClassVar[int]
    ciphertext: bytes
    hash: Hash
    key: _keys_pb2.KeyRef
    mgf1_hash: Hash
    oaep_label: bytes
    def __init__(self, key: _Optional[_Union[_keys_pb2.KeyRef, _Mapping]] = ..., ciphertext: _Optional[bytes] = ..., hash: _Optional[_Union[Hash, str]] = ..., mgf1_hash: _Optional[_Union[Hash, str]] = ..., oaep_label: _Optional[bytes] = ...) -> None: ...

class DecryptResponse(_message.Message):
    __slots__ = ["key_id", "key_uid", "plaintext", "protection"]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_UID_FIELD_NUMBER: _ClassVar[int]
    PLAINTEXT_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    key_id: str
    key_uid: str
    plaintext: bytes
    protection: _status_pb2.Protection
    def __init__(self, plaintext: _Optional[bytes] = ..., key_id: _Optional[str] = ..., key_uid: _Optional[str] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class ItemError(_message.Message):
    __slots__ = ["code", "message", "reason", "retry_after_ms"]
    CODE_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    RETRY_AFTER_MS_FIELD_NUMBER: _ClassVar[int]
    code: int
    message: str
    reason: str
    retry_after_ms: int
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ..., retry_after_ms: _Optional[int] = ...) -> None: ...

class RawRsaRequest(_message.Message):
    __slots__ = ["input", "key"]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    input: bytes
    key: _keys_pb2.KeyRef
    def __init__(self, key: _Optional[_Union[_keys_pb2.KeyRef, _Mapping]] = ..., input: _Optional[bytes] = ...) -> None: ...

class RawRsaResponse(_message.Message):
    __slots__ = ["key_id", "key_uid", "output", "protection"]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_UID_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    key_id: str
    key_uid: str
    output: bytes
    protection: _status_pb2.Protection
    def __init__(self, output: _Optional[bytes] = ..., key_id: _Optional[str] = ..., key_uid: _Optional[str] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class SignBatchRequest(_message.Message):
    __slots__ = ["requests"]
    REQUESTS_FIELD_NUMBER: _ClassVar[int]
    requests: _containers.RepeatedCompositeFieldContainer[SignRequest]
    def __init__(self, requests: _Optional[_Iterable[_Union[SignRequest, _Mapping]]] = ...) -> None: ...

class SignBatchResponse(_message.Message):
    __slots__ = ["protection", "results"]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    protection: _status_pb2.Protection
    results: _containers.RepeatedCompositeFieldContainer[SignResult]
    def __init__(self, results: _Optional[_Iterable[_Union[SignResult, _Mapping]]] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class SignRequest(_message.Message):
    __slots__ = ["data", "digest", "digest_info", "ecdsa_encoding", "ed25519_context", "ed25519ph", "hash", "key", "mgf1_hash", "padding", "pss_salt_length"]
    DATA_FIELD_NUMBER: _ClassVar[int]
    DIGEST_FIELD_NUMBER: _ClassVar[int]
    DIGEST_INFO_FIELD_NUMBER: _ClassVar[int]
    ECDSA_ENCODING_FIELD_NUMBER: _ClassVar[int]
    ED25519PH_FIELD_NUMBER: _ClassVar[int]
    ED25519_CONTEXT_FIELD_NUMBER: _ClassVar[int]
    HASH_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    MGF1_HASH_FIELD_NUMBER: _ClassVar[int]
    PADDING_FIELD_NUMBER: _ClassVar[int]
    PSS_SALT_LENGTH_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    digest: bytes
    digest_info: bytes
    ecdsa_encoding: EcdsaEncoding
    ed25519_context: bytes
    ed25519ph: bool
    hash: Hash
    key: _keys_pb2.KeyRef
    mgf1_hash: Hash
    padding: Padding
    pss_salt_length: int
    def __init__(self, key: _Optional[_Union[_keys_pb2.KeyRef, _Mapping]] = ..., data: _Optional[bytes] = ..., digest: _Optional[bytes] = ..., digest_info: _Optional[bytes] = ..., hash: _Optional[_Union[Hash, str]] = ..., padding: _Optional[_Union[Padding, str]] = ..., pss_salt_length: _Optional[int] = ..., mgf1_hash: _Optional[_Union[Hash, str]] = ..., ecdsa_encoding: _Optional[_Union[EcdsaEncoding, str]] = ..., ed25519ph: bool = ..., ed25519_context: _Optional[bytes] = ...) -> None: ...

class SignResponse(_message.Message):
    __slots__ = ["key_id", "key_uid", "protection", "signature"]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_UID_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    key_id: str
    key_uid: str
    protection: _status_pb2.Protection
    signature: bytes
    def __init__(self, signature: _Optional[bytes] = ..., key_id: _Optional[str] = ..., key_uid: _Optional[str] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class SignResult(_message.Message):
    __slots__ = ["error", "key_id", "key_uid", "signature"]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    KEY_ID_FIELD_NUMBER: _ClassVar[int]
    KEY_UID_FIELD_NUMBER: _ClassVar[int]
    SIGNATURE_FIELD_NUMBER: _ClassVar[int]
    error: ItemError
    key_id: str
    key_uid: str
    signature: bytes
    def __init__(self, signature: _Optional[bytes] = ..., error: _Optional[_Union[ItemError, _Mapping]] = ..., key_id: _Optional[str] = ..., key_uid: _Optional[str] = ...) -> None: ...

class SignStreamRequest(_message.Message):
    __slots__ = ["request", "tag"]
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    request: SignRequest
    tag: int
    def __init__(self, tag: _Optional[int] = ..., request: _Optional[_Union[SignRequest, _Mapping]] = ...) -> None: ...

class SignStreamResponse(_message.Message):
    __slots__ = ["protection", "result", "tag"]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    RESULT_FIELD_NUMBER: _ClassVar[int]
    TAG_FIELD_NUMBER: _ClassVar[int]
    protection: _status_pb2.Protection
    result: SignResult
    tag: int
    def __init__(self, tag: _Optional[int] = ..., result: _Optional[_Union[SignResult, _Mapping]] = ..., protection: _Optional[_Union[_status_pb2.Protection, _Mapping]] = ...) -> None: ...

class Hash(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class Padding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []

class EcdsaEncoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
