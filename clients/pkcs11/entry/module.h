// The boundary between a host program and the module: its life, forks, and errors.
#pragma once

#include <algorithm>
#include <functional>
#include <source_location>
#include <span>

#include "pkcs11/token/token.h"

namespace pudica::pkcs11 {

using Caller = std::source_location;

// `host` is an address in the code that called C_Initialize.
CK_RV initialize(const void* host);
CK_RV finalize();

// Each runs the body of a C_ function. No exception gets past them, and they log a failure.
CK_RV with_token(const std::function<Result<>(Token&)>& body, Caller caller = Caller::current());
CK_RV with_slot(CK_SLOT_ID slot, const std::function<Result<>(Token&)>& body,
                Caller caller = Caller::current());
CK_RV with_session(CK_SESSION_HANDLE handle, const std::function<Result<>(Token&, Session&)>& body,
                   Caller caller = Caller::current());

template <typename T>
Result<> give(const T& value, T* out) {
  PUDICA_TRY(require(out));
  *out = value;
  return {};
}

// The standard's way to return a list: its length always, and its items if there is room.
template <typename T>
Result<> give_list(std::span<const T> items, T* out, CK_ULONG* count) {
  PUDICA_TRY(require(count));
  const CK_ULONG room = std::exchange(*count, items.size());
  if (out == nullptr) return {};
  if (room < items.size()) return failure(CKR_BUFFER_TOO_SMALL, cat(items.size(), " are needed"));
  std::ranges::copy(items, out);
  return {};
}

}  // namespace pudica::pkcs11
