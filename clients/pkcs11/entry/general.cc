// The C_ functions for the module, its slot and its sessions.
#include <openssl/rand.h>

#include <array>
#include <vector>

#include "pkcs11/entry/module.h"

using namespace pudica;
using namespace pudica::pkcs11;

namespace {

constexpr CK_VERSION kVersion2{2, 40};
constexpr CK_VERSION kVersion3{3, 0};

CK_RV get_info_3(CK_INFO* info) {
  return with_token([&](Token&) { return give(describe_module(kVersion3), info); });
}

// The standard's header lists the functions in their order, for this very purpose.
#define CK_PKCS11_FUNCTION_INFO(name) name,
#define CK_PKCS11_2_0_ONLY
constinit CK_FUNCTION_LIST functions_2 = {
    kVersion2,
#include <nss/pkcs11f.h>
};
#undef CK_PKCS11_2_0_ONLY
#define CK_PKCS11_3_0
constinit CK_FUNCTION_LIST_3_0 functions_3 = [] {
  CK_FUNCTION_LIST_3_0 functions = {
      kVersion3,
#include <nss/pkcs11f.h>
  };
  functions.C_GetInfo = get_info_3;
  return functions;
}();

constinit std::array<CK_CHAR, 8> interface_name = {"PKCS 11"};
constinit std::array<CK_INTERFACE, 2> interfaces = {{
    {interface_name.data(), &functions_3, CKF_INTERFACE_FORK_SAFE},
    {interface_name.data(), &functions_2, CKF_INTERFACE_FORK_SAFE},
}};

}  // namespace

CK_RV C_GetFunctionList(CK_FUNCTION_LIST** list) {
  if (list == nullptr) return CKR_ARGUMENTS_BAD;
  *list = &functions_2;
  return CKR_OK;
}

CK_RV C_GetInterfaceList(CK_INTERFACE* list, CK_ULONG* count) {
  const Result<> outcome = give_list<CK_INTERFACE>(interfaces, list, count);
  return outcome.ok() ? CKR_OK : return_value_of(outcome.error());
}

CK_RV C_GetInterface(CK_UTF8CHAR* name, CK_VERSION* version, CK_INTERFACE** found, CK_FLAGS flags) {
  if (found == nullptr) return CKR_ARGUMENTS_BAD;
  if (name != nullptr && std::string_view(reinterpret_cast<char*>(name)) != "PKCS 11") {
    return CKR_ARGUMENTS_BAD;
  }
  for (CK_INTERFACE& interface : interfaces) {
    const auto* offered = static_cast<const CK_VERSION*>(interface.pFunctionList);
    const bool fits = version == nullptr ||
                      (version->major == offered->major && version->minor == offered->minor);
    if (fits && (flags & ~interface.flags) == 0) {
      *found = &interface;
      return CKR_OK;
    }
  }
  return CKR_ARGUMENTS_BAD;
}

CK_RV C_Initialize(void* arguments) {
  if (const auto* given = static_cast<const CK_C_INITIALIZE_ARGS*>(arguments)) {
    const std::array supplied = {given->CreateMutex != nullptr, given->DestroyMutex != nullptr,
                                 given->LockMutex != nullptr, given->UnlockMutex != nullptr};
    const auto count = std::ranges::count(supplied, true);
    // NSS's header calls the standard's pReserved LibraryParameters.
    if (given->LibraryParameters != nullptr || (count != 0 && count != 4)) return CKR_ARGUMENTS_BAD;
    if (count == 4 && (given->flags & CKF_OS_LOCKING_OK) == 0) return CKR_CANT_LOCK;
  }
  return initialize(__builtin_return_address(0));
}

CK_RV C_Finalize(void* reserved) { return reserved != nullptr ? CKR_ARGUMENTS_BAD : finalize(); }

CK_RV C_GetInfo(CK_INFO* info) {
  return with_token([&](Token&) { return give(describe_module(kVersion2), info); });
}

CK_RV C_GetSlotList(CK_BBOOL /*with_token*/, CK_SLOT_ID* slots, CK_ULONG* count) {
  return with_token([&](Token&) { return give_list<CK_SLOT_ID>({&kSlot, 1}, slots, count); });
}

CK_RV C_GetSlotInfo(CK_SLOT_ID slot, CK_SLOT_INFO* info) {
  return with_slot(slot, [&](Token&) { return give(describe_slot(), info); });
}

CK_RV C_GetTokenInfo(CK_SLOT_ID slot, CK_TOKEN_INFO* info) {
  return with_slot(slot, [&](Token& token) { return give(token.describe(), info); });
}

CK_RV C_GetMechanismList(CK_SLOT_ID slot, CK_MECHANISM_TYPE* list, CK_ULONG* count) {
  return with_slot(slot, [&](Token&) {
    std::vector<CK_MECHANISM_TYPE> types;
    for (const Mechanism& mechanism : all_mechanisms()) types.push_back(mechanism.type);
    return give_list<CK_MECHANISM_TYPE>(types, list, count);
  });
}

CK_RV C_GetMechanismInfo(CK_SLOT_ID slot, CK_MECHANISM_TYPE type, CK_MECHANISM_INFO* info) {
  return with_slot(slot, [&](Token&) -> Result<> {
    return give(PUDICA_TRY(find_mechanism(type, ~CK_FLAGS{0}))->info(), info);
  });
}

CK_RV C_OpenSession(CK_SLOT_ID slot, CK_FLAGS flags, void* /*application*/, CK_NOTIFY /*notify*/,
                    CK_SESSION_HANDLE* session) {
  return with_slot(slot, [&](Token& token) -> Result<> {
    PUDICA_TRY(require(session));
    return give(PUDICA_TRY(token.open_session(flags)), session);
  });
}

CK_RV C_CloseSession(CK_SESSION_HANDLE session) {
  return with_session(session, [&](Token& token, Session&) {
    token.close_sessions(session);
    return Result<>();
  });
}

CK_RV C_CloseAllSessions(CK_SLOT_ID slot) {
  return with_slot(slot, [&](Token& token) {
    token.close_sessions(std::nullopt);
    return Result<>();
  });
}

CK_RV C_GetSessionInfo(CK_SESSION_HANDLE handle, CK_SESSION_INFO* info) {
  return with_session(
      handle, [&](Token& token, Session& session) { return give(token.describe(session), info); });
}

CK_RV C_SessionCancel(CK_SESSION_HANDLE handle, CK_FLAGS functions) {
  return with_session(handle, [&](Token&, Session& session) {
    std::erase_if(session.operations, [&](const auto& entry) { return entry.first & functions; });
    if ((functions & CKF_FIND_OBJECTS) != 0) session.search.reset();
    return Result<>();
  });
}

CK_RV C_Login(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_UTF8CHAR* /*pin*/,
              CK_ULONG /*size*/) {
  return with_session(session, [&](Token& token, Session&) { return token.log_in(user); });
}

CK_RV C_LoginUser(CK_SESSION_HANDLE session, CK_USER_TYPE user, CK_UTF8CHAR* pin, CK_ULONG pin_size,
                  CK_UTF8CHAR* /*name*/, CK_ULONG /*name_size*/) {
  return C_Login(session, user, pin, pin_size);
}

CK_RV C_Logout(CK_SESSION_HANDLE session) {
  return with_session(session, [&](Token& token, Session&) { return token.log_out(); });
}

CK_RV C_SeedRandom(CK_SESSION_HANDLE session, CK_BYTE* /*seed*/, CK_ULONG /*size*/) {
  return with_session(session, [&](Token&, Session&) {
    return failure(CKR_RANDOM_SEED_NOT_SUPPORTED, "the kernel seeds the generator");
  });
}

CK_RV C_GenerateRandom(CK_SESSION_HANDLE session, CK_BYTE* bytes, CK_ULONG size) {
  return with_session(session, [&](Token&, Session&) -> Result<> {
    PUDICA_TRY(bytes_at(bytes, size));
    return check_openssl(size == 0 || RAND_bytes_ex(nullptr, bytes, size, 0) == 1,
                         "get random bytes");
  });
}
