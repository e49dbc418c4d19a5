from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor
MASTER_KEY_HOME_DEBUG_REGISTERS: MasterKeyHome
MASTER_KEY_HOME_UNSPECIFIED: MasterKeyHome
MASTER_KEY_HOME_USER_REGISTERS: MasterKeyHome

class Core(_message.Message):
    __slots__ = ["busy_seconds", "cpu", "key_lost", "operations", "smt_siblings", "step_slowdown", "steps", "transactions"]
    BUSY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CPU_FIELD_NUMBER: _ClassVar[int]
    KEY_LOST_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    SMT_SIBLINGS_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STEP_SLOWDOWN_FIELD_NUMBER: _ClassVar[int]
    TRANSACTIONS_FIELD_NUMBER: _ClassVar[int]
    busy_seconds: float
    cpu: int
    key_lost: bool
    operations: int
    smt_siblings: _containers.RepeatedScalarFieldContainer[int]
    step_slowdown: float
    steps: int
    transactions: TransactionCounters
    def __init__(self, cpu: _Optional[int] = ..., key_lost: bool = ..., smt_siblings: _Optional[_Iterable[int]] = ..., operations: _Optional[int] = ..., busy_seconds: _Optional[float] = ..., steps: _Optional[int] = ..., step_slowdown: _Optional[float] = ..., transactions: _Optional[_Union[TransactionCounters, _Mapping]] = ...) -> None: ...

class GetMetricsRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class GetMetricsResponse(_message.Message):
    __slots__ = ["protection", "samples"]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    protection: Protection
    samples: _containers.RepeatedCompositeFieldContainer[Sample]
    def __init__(self, samples: _Optional[_Iterable[_Union[Sample, _Mapping]]] = ..., protection: _Optional[_Union[Protection, _Mapping]] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = []
    def __init__(self) -> None: ...

class Protection(_message.Message):
    __slots__ = ["master_key", "registers_only", "transactional", "virtualized"]
    MASTER_KEY_FIELD_NUMBER: _ClassVar[int]
    REGISTERS_ONLY_FIELD_NUMBER: _ClassVar[int]
    TRANSACTIONAL_FIELD_NUMBER: _ClassVar[int]
    VIRTUALIZED_FIELD_NUMBER: _ClassVar[int]
    master_key: MasterKeyHome
    registers_only: bool
    transactional: bool
    virtualized: bool
    def __init__(self, master_key: _Optional[_Union[MasterKeyHome, str]] = ..., registers_only: bool = ..., transactional: bool = ..., virtualized: bool = ...) -> None: ...

class Sample(_message.Message):
    __slots__ = ["labels", "name", "value"]
    class LabelsEntry(_message.Message):
        __slots__ = ["key", "value"]
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    LABELS_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    labels: _containers.ScalarMap[str, str]
    name: str
    value: float
    def __init__(self, name: _Optional[str] = ..., labels: _Optional[_Mapping[str, str]] = ..., value: _Optional[float] = ...) -> None: ...

class Status(_message.Message):
    __slots__ = ["anchor", "audit_public_key", "backend", "caller", "cores", "engine", "generation", "initialized", "master_key_epoch", "open_approvals", "pending_approvals", "protection", "register_engine", "root", "sealed", "serving", "store_id", "version", "warnings"]
    ANCHOR_FIELD_NUMBER: _ClassVar[int]
    AUDIT_PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    BACKEND_FIELD_NUMBER: _ClassVar[int]
    CALLER_FIELD_NUMBER: _ClassVar[int]
    CORES_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    GENERATION_FIELD_NUMBER: _ClassVar[int]
    INITIALIZED_FIELD_NUMBER: _ClassVar[int]
    MASTER_KEY_EPOCH_FIELD_NUMBER: _ClassVar[int]
    OPEN_APPROVALS_FIELD_NUMBER: _ClassVar[int]
    PENDING_APPROVALS_FIELD_NUMBER: _ClassVar[int]
    PROTECTION_FIELD_NUMBER: _ClassVar[int]
    REGISTER_ENGINE_FIELD_NUMBER: _ClassVar[int]
    ROOT_FIELD_NUMBER: _ClassVar[int]
    SEALED_FIELD_NUMBER: _ClassVar[int]
    SERVING_FIELD_NUMBER: _ClassVar[int]
    STORE_ID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    anchor: str
    audit_public_key: bytes
    backend: str
    caller: _containers.RepeatedScalarFieldContainer[str]
    cores: _containers.RepeatedCompositeFieldContainer[Core]
    engine: str
    generation: int
    initialized: bool
    master_key_epoch: int
    open_approvals: _containers.RepeatedScalarFieldContainer[str]
    pending_approvals: _containers.RepeatedScalarFieldContainer[str]
    protection: Protection
    register_engine: str
    root: str
    sealed: bool
    serving: bool
    store_id: str
    version: str
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, sealed: bool = ..., initialized: bool = ..., protection: _Optional[_Union[Protection, _Mapping]] = ..., version: _Optional[str] = ..., backend: _Optional[str] = ..., engine: _Optional[str] = ..., register_engine: _Optional[str] = ..., store_id: _Optional[str] = ..., master_key_epoch: _Optional[int] = ..., cores: _Optional[_Iterable[_Union[Core, _Mapping]]] = ..., caller: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ..., audit_public_key: _Optional[bytes] = ..., serving: bool = ..., anchor: _Optional[str] = ..., generation: _Optional[int] = ..., root: _Optional[str] = ..., pending_approvals: _Optional[_Iterable[str]] = ..., open_approvals: _Optional[_Iterable[str]] = ...) -> None: ...

class TransactionCounters(_message.Message):
    __slots__ = ["aborts_capacity", "aborts_conflict", "aborts_explicit", "aborts_other", "backoffs", "commits", "committed_cycles", "give_ups", "starts", "wasted_cycles"]
    ABORTS_CAPACITY_FIELD_NUMBER: _ClassVar[int]
    ABORTS_CONFLICT_FIELD_NUMBER: _ClassVar[int]
    ABORTS_EXPLICIT_FIELD_NUMBER: _ClassVar[int]
    ABORTS_OTHER_FIELD_NUMBER: _ClassVar[int]
    BACKOFFS_FIELD_NUMBER: _ClassVar[int]
    COMMITS_FIELD_NUMBER: _ClassVar[int]
    COMMITTED_CYCLES_FIELD_NUMBER: _ClassVar[int]
    GIVE_UPS_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    WASTED_CYCLES_FIELD_NUMBER: _ClassVar[int]
    aborts_capacity: int
    aborts_conflict: int
    aborts_explicit: int
    aborts_other: int
    backoffs: int
    commits: int
    committed_cycles: int
    give_ups: int
    starts: int
    wasted_cycles: int
    def __init__(self, starts: _Optional[int] = ..., commits: _Optional[int] = ..., aborts_conflict: _Optional[int] = ..., aborts_capacity: _Optional[int] = ..., aborts_explicit: _Optional[int] = ..., aborts_other: _Optional[int] = ..., committed_cycles: _Optional[int] = ..., wasted_cycles: _Optional[int] = ..., backoffs: _Optional[int] = ..., give_ups: _Optional[int] = ...) -> None: ...

class MasterKeyHome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = []
