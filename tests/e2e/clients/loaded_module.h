// Any PKCS#11 module, used as a program that signs would use it. A failure ends the process.
#pragma once

#include <dlfcn.h>
#include <nss/pkcs11.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

namespace pudica::testing {

inline void expect(CK_RV result, const char* call, CK_RV expected = CKR_OK) {
  if (result == expected) return;
  std::fprintf(stderr, "%s returned %#lx\n", call, result);
  std::_Exit(1);
}

struct LoadedModule {
  using Digest = std::array<CK_BYTE, 32>;
  using Signature = std::vector<CK_BYTE>;

  // Logs in to the first token, and finds the private key that has the label.
  LoadedModule(const char* path, const std::string& label) : library(dlopen(path, RTLD_NOW)) {
    if (library == nullptr) expect(CKR_GENERAL_ERROR, dlerror());
    const auto get_list =
        reinterpret_cast<CK_C_GetFunctionList>(dlsym(library, "C_GetFunctionList"));
    expect(get_list(&call), "C_GetFunctionList");
    expect(call->C_Initialize(nullptr), "C_Initialize");
    std::array<CK_SLOT_ID, 8> slots{};
    CK_ULONG count = slots.size();
    expect(call->C_GetSlotList(CK_TRUE, slots.data(), &count), "C_GetSlotList");
    slot = slots[0];
    session = open_session();
    std::array<CK_UTF8CHAR, 4> pin = {'1', '2', '3', '4'};
    expect(call->C_Login(session, CKU_USER, pin.data(), pin.size()), "C_Login");
    key = find(CKO_PRIVATE_KEY, label);

    CK_KEY_TYPE type = 0;
    CK_ATTRIBUTE wanted{CKA_KEY_TYPE, &type, sizeof type};
    expect(call->C_GetAttributeValue(session, key, &wanted, 1), "C_GetAttributeValue");
    mechanism = type == CKK_RSA ? CKM_RSA_PKCS : CKM_ECDSA;
    public_key = find(CKO_PUBLIC_KEY, label);
  }

  [[nodiscard]] CK_SESSION_HANDLE open_session() const {
    CK_SESSION_HANDLE opened = CK_INVALID_HANDLE;
    expect(call->C_OpenSession(slot, CKF_SERIAL_SESSION, nullptr, nullptr, &opened),
           "C_OpenSession");
    return opened;
  }

  [[nodiscard]] CK_OBJECT_HANDLE find(CK_OBJECT_CLASS kind, std::string label) const {
    std::array<CK_ATTRIBUTE, 2> wanted = {
        {{CKA_CLASS, &kind, sizeof kind}, {CKA_LABEL, label.data(), label.size()}}};
    CK_OBJECT_HANDLE found = CK_INVALID_HANDLE;
    CK_ULONG count = 0;
    expect(call->C_FindObjectsInit(session, wanted.data(), wanted.size()), "C_FindObjectsInit");
    expect(call->C_FindObjects(session, &found, 1, &count), "C_FindObjects");
    expect(call->C_FindObjectsFinal(session), "C_FindObjectsFinal");
    return found;
  }

  [[nodiscard]] Signature signature_of(Digest digest, CK_SESSION_HANDLE in) const {
    Signature signature(512);
    CK_ULONG size = signature.size();
    CK_MECHANISM how{mechanism, nullptr, 0};
    expect(call->C_SignInit(in, &how, key), "C_SignInit");
    expect(call->C_Sign(in, digest.data(), digest.size(), signature.data(), &size), "C_Sign");
    signature.resize(size);
    return signature;
  }

  void verify(Digest digest, Signature signature, CK_SESSION_HANDLE in) const {
    CK_MECHANISM how{mechanism, nullptr, 0};
    expect(call->C_VerifyInit(in, &how, public_key), "C_VerifyInit");
    expect(call->C_Verify(in, digest.data(), digest.size(), signature.data(), signature.size()),
           "C_Verify");
  }

  // The digest is new each time, so that an answer meant for another caller does not verify.
  void sign(CK_SESSION_HANDLE in) const {
    Digest digest{};
    expect(call->C_GenerateRandom(in, digest.data(), digest.size()), "C_GenerateRandom");
    verify(digest, signature_of(digest, in), in);
  }

  void* library;
  CK_FUNCTION_LIST* call = nullptr;
  CK_SLOT_ID slot = 0;
  CK_SESSION_HANDLE session = CK_INVALID_HANDLE;
  CK_OBJECT_HANDLE key = CK_INVALID_HANDLE;
  CK_OBJECT_HANDLE public_key = CK_INVALID_HANDLE;
  CK_MECHANISM_TYPE mechanism = 0;
};

}  // namespace pudica::testing
