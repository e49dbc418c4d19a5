// The C_ functions that have no use in this token. The standard wants each to exist.
#include "pkcs11/token/cryptoki.h"

#define PUDICA_UNSUPPORTED(name, ...) \
  CK_RV name(__VA_ARGS__) { return CKR_FUNCTION_NOT_SUPPORTED; }

using SessionHandle = CK_SESSION_HANDLE;
using ObjectHandle = CK_OBJECT_HANDLE;
using Bytes = CK_BYTE*;
using Size = CK_ULONG;

PUDICA_UNSUPPORTED(C_InitToken, CK_SLOT_ID, Bytes, Size, Bytes)
PUDICA_UNSUPPORTED(C_InitPIN, SessionHandle, Bytes, Size)
PUDICA_UNSUPPORTED(C_SetPIN, SessionHandle, Bytes, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_GetOperationState, SessionHandle, Bytes, Size*)
PUDICA_UNSUPPORTED(C_SetOperationState, SessionHandle, Bytes, Size, ObjectHandle, ObjectHandle)
PUDICA_UNSUPPORTED(C_EncryptUpdate, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_EncryptFinal, SessionHandle, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptUpdate, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptFinal, SessionHandle, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DigestKey, SessionHandle, ObjectHandle)
PUDICA_UNSUPPORTED(C_SignRecoverInit, SessionHandle, CK_MECHANISM*, ObjectHandle)
PUDICA_UNSUPPORTED(C_SignRecover, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_VerifyRecoverInit, SessionHandle, CK_MECHANISM*, ObjectHandle)
PUDICA_UNSUPPORTED(C_VerifyRecover, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DigestEncryptUpdate, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptDigestUpdate, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_SignEncryptUpdate, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptVerifyUpdate, SessionHandle, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_GenerateKey, SessionHandle, CK_MECHANISM*, CK_ATTRIBUTE*, Size, ObjectHandle*)
PUDICA_UNSUPPORTED(C_WrapKey, SessionHandle, CK_MECHANISM*, ObjectHandle, ObjectHandle, Bytes,
                   Size*)
PUDICA_UNSUPPORTED(C_UnwrapKey, SessionHandle, CK_MECHANISM*, ObjectHandle, Bytes, Size,
                   CK_ATTRIBUTE*, Size, ObjectHandle*)
PUDICA_UNSUPPORTED(C_DeriveKey, SessionHandle, CK_MECHANISM*, ObjectHandle, CK_ATTRIBUTE*, Size,
                   ObjectHandle*)
PUDICA_UNSUPPORTED(C_WaitForSlotEvent, CK_FLAGS, CK_SLOT_ID*, void*)
PUDICA_UNSUPPORTED(C_MessageEncryptInit, SessionHandle, CK_MECHANISM*, ObjectHandle)
PUDICA_UNSUPPORTED(C_EncryptMessage, SessionHandle, void*, Size, Bytes, Size, Bytes, Size, Bytes,
                   Size*)
PUDICA_UNSUPPORTED(C_EncryptMessageBegin, SessionHandle, void*, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_EncryptMessageNext, SessionHandle, void*, Size, Bytes, Size, Bytes, Size*,
                   CK_FLAGS)
PUDICA_UNSUPPORTED(C_MessageEncryptFinal, SessionHandle)
PUDICA_UNSUPPORTED(C_MessageDecryptInit, SessionHandle, CK_MECHANISM*, ObjectHandle)
PUDICA_UNSUPPORTED(C_DecryptMessage, SessionHandle, void*, Size, Bytes, Size, Bytes, Size, Bytes,
                   Size*)
PUDICA_UNSUPPORTED(C_DecryptMessageBegin, SessionHandle, void*, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_DecryptMessageNext, SessionHandle, void*, Size, Bytes, Size, Bytes, Size*,
                   CK_FLAGS)
PUDICA_UNSUPPORTED(C_MessageDecryptFinal, SessionHandle)
PUDICA_UNSUPPORTED(C_MessageSignInit, SessionHandle, CK_MECHANISM*, ObjectHandle)
PUDICA_UNSUPPORTED(C_SignMessage, SessionHandle, void*, Size, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_SignMessageBegin, SessionHandle, void*, Size)
PUDICA_UNSUPPORTED(C_SignMessageNext, SessionHandle, void*, Size, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_MessageSignFinal, SessionHandle)
PUDICA_UNSUPPORTED(C_MessageVerifyInit, SessionHandle, CK_MECHANISM*, ObjectHandle)
PUDICA_UNSUPPORTED(C_VerifyMessage, SessionHandle, void*, Size, Bytes, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_VerifyMessageBegin, SessionHandle, void*, Size)
PUDICA_UNSUPPORTED(C_VerifyMessageNext, SessionHandle, void*, Size, Bytes, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_MessageVerifyFinal, SessionHandle)

CK_RV C_GetFunctionStatus(SessionHandle) { return CKR_FUNCTION_NOT_PARALLEL; }
CK_RV C_CancelFunction(SessionHandle) { return CKR_FUNCTION_NOT_PARALLEL; }
