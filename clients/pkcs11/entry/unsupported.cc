// The C_ functions that have no use in this token. The standard wants each to exist.
#include "pkcs11/token/cryptoki.h"

#define PUDICA_UNSUPPORTED(name, ...) \
  CK_RV name(__VA_ARGS__) { return CKR_FUNCTION_NOT_SUPPORTED; }

using Session = CK_SESSION_HANDLE;
using Object = CK_OBJECT_HANDLE;
using Bytes = CK_BYTE*;
using Size = CK_ULONG;

PUDICA_UNSUPPORTED(C_InitToken, CK_SLOT_ID, Bytes, Size, Bytes)
PUDICA_UNSUPPORTED(C_InitPIN, Session, Bytes, Size)
PUDICA_UNSUPPORTED(C_SetPIN, Session, Bytes, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_GetOperationState, Session, Bytes, Size*)
PUDICA_UNSUPPORTED(C_SetOperationState, Session, Bytes, Size, Object, Object)
PUDICA_UNSUPPORTED(C_EncryptUpdate, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_EncryptFinal, Session, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptUpdate, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptFinal, Session, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DigestKey, Session, Object)
PUDICA_UNSUPPORTED(C_SignRecoverInit, Session, CK_MECHANISM*, Object)
PUDICA_UNSUPPORTED(C_SignRecover, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_VerifyRecoverInit, Session, CK_MECHANISM*, Object)
PUDICA_UNSUPPORTED(C_VerifyRecover, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DigestEncryptUpdate, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptDigestUpdate, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_SignEncryptUpdate, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptVerifyUpdate, Session, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_GenerateKey, Session, CK_MECHANISM*, CK_ATTRIBUTE*, Size, Object*)
PUDICA_UNSUPPORTED(C_WrapKey, Session, CK_MECHANISM*, Object, Object, Bytes, Size*)
PUDICA_UNSUPPORTED(C_UnwrapKey, Session, CK_MECHANISM*, Object, Bytes, Size, CK_ATTRIBUTE*, Size,
                   Object*)
PUDICA_UNSUPPORTED(C_DeriveKey, Session, CK_MECHANISM*, Object, CK_ATTRIBUTE*, Size, Object*)
PUDICA_UNSUPPORTED(C_WaitForSlotEvent, CK_FLAGS, CK_SLOT_ID*, void*)
PUDICA_UNSUPPORTED(C_MessageEncryptInit, Session, CK_MECHANISM*, Object)
PUDICA_UNSUPPORTED(C_EncryptMessage, Session, void*, Size, Bytes, Size, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_EncryptMessageBegin, Session, void*, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_EncryptMessageNext, Session, void*, Size, Bytes, Size, Bytes, Size*, CK_FLAGS)
PUDICA_UNSUPPORTED(C_MessageEncryptFinal, Session)
PUDICA_UNSUPPORTED(C_MessageDecryptInit, Session, CK_MECHANISM*, Object)
PUDICA_UNSUPPORTED(C_DecryptMessage, Session, void*, Size, Bytes, Size, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_DecryptMessageBegin, Session, void*, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_DecryptMessageNext, Session, void*, Size, Bytes, Size, Bytes, Size*, CK_FLAGS)
PUDICA_UNSUPPORTED(C_MessageDecryptFinal, Session)
PUDICA_UNSUPPORTED(C_MessageSignInit, Session, CK_MECHANISM*, Object)
PUDICA_UNSUPPORTED(C_SignMessage, Session, void*, Size, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_SignMessageBegin, Session, void*, Size)
PUDICA_UNSUPPORTED(C_SignMessageNext, Session, void*, Size, Bytes, Size, Bytes, Size*)
PUDICA_UNSUPPORTED(C_MessageSignFinal, Session)
PUDICA_UNSUPPORTED(C_MessageVerifyInit, Session, CK_MECHANISM*, Object)
PUDICA_UNSUPPORTED(C_VerifyMessage, Session, void*, Size, Bytes, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_VerifyMessageBegin, Session, void*, Size)
PUDICA_UNSUPPORTED(C_VerifyMessageNext, Session, void*, Size, Bytes, Size, Bytes, Size)
PUDICA_UNSUPPORTED(C_MessageVerifyFinal, Session)

CK_RV C_GetFunctionStatus(Session) { return CKR_FUNCTION_NOT_PARALLEL; }
CK_RV C_CancelFunction(Session) { return CKR_FUNCTION_NOT_PARALLEL; }
