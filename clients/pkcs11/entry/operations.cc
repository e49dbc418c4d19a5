// The C_ functions that sign, verify, encrypt, decrypt and hash. An operation ends with its result
// or its first error; only a question about the result's length, or too small a buffer, spares it.
#include "pkcs11/entry/module.h"

using namespace pudica;
using namespace pudica::pkcs11;

namespace {

// The whole input of a single-part call.
struct Whole {
  const CK_BYTE* data;
  CK_ULONG size;
};

enum class Next : uint8_t { kEnd, kGoOn };

CK_RV begin(CK_SESSION_HANDLE handle, CK_FLAGS function, const CK_MECHANISM* mechanism,
            CK_OBJECT_HANDLE key, Caller caller = Caller::current()) {
  const auto body = [&](Token& token, Session& session) -> Result<> {
    // Since version 3.0, no mechanism means "cancel".
    if (mechanism == nullptr && session.operations.erase(function) == 1) return {};
    PUDICA_TRY(require(mechanism));
    if (session.operations.contains(function)) {
      return failure(CKR_OPERATION_ACTIVE, "the last operation has not ended");
    }
    session.operations.emplace(
        function,
        PUDICA_TRY(Operation::begin(function, *mechanism, key, token.catalog, token.service)));
    return {};
  };
  return with_session(handle, body, caller);
}

template <typename Step>
CK_RV advance(CK_SESSION_HANDLE handle, CK_FLAGS function, Caller caller, const Step& step) {
  const auto body = [&](Token& token, Session& session) -> Result<> {
    auto active = session.operations.extract(function);
    if (!active) return failure(CKR_OPERATION_NOT_INITIALIZED, "no such operation is active");
    const Result<Next> next = step(token, active.mapped());
    if (next.ok() ? *next == Next::kGoOn : return_value_of(next.error()) == CKR_BUFFER_TOO_SMALL) {
      session.operations.insert(std::move(active));
    }
    PUDICA_TRY(next);
    return {};
  };
  return with_session(handle, body, caller);
}

Result<std::string_view> last_input(const Operation& operation, std::optional<Whole> whole) {
  if (!whole) return std::string_view("");
  if (operation.has_parts()) {
    return failure(CKR_OPERATION_ACTIVE, "after an Update, the operation must end with Final");
  }
  return bytes_at(whole->data, whole->size);
}

CK_RV update(CK_SESSION_HANDLE handle, CK_FLAGS function, const CK_BYTE* part, CK_ULONG size,
             Caller caller = Caller::current()) {
  return advance(handle, function, caller, [&](Token&, Operation& operation) -> Result<Next> {
    PUDICA_TRY(operation.update(PUDICA_TRY(bytes_at(part, size))));
    return Next::kGoOn;
  });
}

CK_RV finish(CK_SESSION_HANDLE handle, CK_FLAGS function, std::optional<Whole> whole, CK_BYTE* out,
             CK_ULONG* size, Caller caller = Caller::current()) {
  return advance(handle, function, caller, [&](Token& token, Operation& operation) -> Result<Next> {
    PUDICA_TRY(require(size));
    const std::string_view last = PUDICA_TRY(last_input(operation, whole));
    const auto [least, most] = operation.output_size();
    if (out == nullptr || *size < least) {
      *size = most;
      if (out == nullptr) return Next::kGoOn;
      return failure(CKR_BUFFER_TOO_SMALL, cat(*size, " bytes are needed"));
    }
    std::string output = PUDICA_TRY(operation.finish(last, token.service));
    PUDICA_TRY(give_list<CK_BYTE>({byte_data(output), output.size()}, out, size));
    return Next::kEnd;
  });
}

CK_RV check(CK_SESSION_HANDLE handle, std::optional<Whole> whole, const CK_BYTE* signature,
            CK_ULONG size, Caller caller = Caller::current()) {
  return advance(handle, CKF_VERIFY, caller, [&](Token&, Operation& operation) -> Result<Next> {
    const std::string_view last = PUDICA_TRY(last_input(operation, whole));
    PUDICA_TRY(operation.check(last, PUDICA_TRY(bytes_at(signature, size))));
    return Next::kEnd;
  });
}

}  // namespace

CK_RV C_SignInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(session, CKF_SIGN, mechanism, key);
}

CK_RV C_Sign(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size, CK_BYTE* out,
             CK_ULONG* out_size) {
  return finish(session, CKF_SIGN, Whole{data, size}, out, out_size);
}

CK_RV C_SignUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size) {
  return update(session, CKF_SIGN, part, size);
}

CK_RV C_SignFinal(CK_SESSION_HANDLE session, CK_BYTE* out, CK_ULONG* out_size) {
  return finish(session, CKF_SIGN, std::nullopt, out, out_size);
}

CK_RV C_VerifyInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(session, CKF_VERIFY, mechanism, key);
}

CK_RV C_Verify(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size, CK_BYTE* signature,
               CK_ULONG signature_size) {
  return check(session, Whole{data, size}, signature, signature_size);
}

CK_RV C_VerifyUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size) {
  return update(session, CKF_VERIFY, part, size);
}

CK_RV C_VerifyFinal(CK_SESSION_HANDLE session, CK_BYTE* signature, CK_ULONG signature_size) {
  return check(session, std::nullopt, signature, signature_size);
}

CK_RV C_EncryptInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(session, CKF_ENCRYPT, mechanism, key);
}

CK_RV C_Encrypt(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size, CK_BYTE* out,
                CK_ULONG* out_size) {
  return finish(session, CKF_ENCRYPT, Whole{data, size}, out, out_size);
}

CK_RV C_DecryptInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism, CK_OBJECT_HANDLE key) {
  return begin(session, CKF_DECRYPT, mechanism, key);
}

CK_RV C_Decrypt(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size, CK_BYTE* out,
                CK_ULONG* out_size) {
  return finish(session, CKF_DECRYPT, Whole{data, size}, out, out_size);
}

CK_RV C_DigestInit(CK_SESSION_HANDLE session, CK_MECHANISM* mechanism) {
  return begin(session, CKF_DIGEST, mechanism, CK_INVALID_HANDLE);
}

CK_RV C_Digest(CK_SESSION_HANDLE session, CK_BYTE* data, CK_ULONG size, CK_BYTE* out,
               CK_ULONG* out_size) {
  return finish(session, CKF_DIGEST, Whole{data, size}, out, out_size);
}

CK_RV C_DigestUpdate(CK_SESSION_HANDLE session, CK_BYTE* part, CK_ULONG size) {
  return update(session, CKF_DIGEST, part, size);
}

CK_RV C_DigestFinal(CK_SESSION_HANDLE session, CK_BYTE* out, CK_ULONG* out_size) {
  return finish(session, CKF_DIGEST, std::nullopt, out, out_size);
}
