// What every call that creates, changes or destroys an object has at hand.
#pragma once

#include "pkcs11/token/catalog.h"

namespace pudica::pkcs11 {

using SharedKey = std::shared_ptr<const Key>;

struct Change {
  [[nodiscard]] Result<> check_writable() const;
  // CKA_TOKEN, which is `fallback` if absent. It fails if that is true and the session is
  // read-only.
  [[nodiscard]] Result<bool> wants_token(const Template& attributes, bool fallback = false) const;

  // Takes the daemon's answer to a change of a key.
  [[nodiscard]] Result<SharedKey> note(Result<KeyRecord> answer) const;

  // The keys that have these names, and then all the others.
  [[nodiscard]] Result<Catalog::Keys> keys_near(const OptionalNames& names) const;

  Service& service;
  Catalog& catalog;
  const std::string& log;
  CK_SESSION_HANDLE session;
  bool writable;
};

// The daemon's refusal of a change, in the standard's terms.
Error explain_change(const Error& error);

template <typename T>
Result<T> explained(Result<T> answer) {
  if (!answer.ok()) return explain_change(answer.error());
  return answer;
}

// Whether explain_change() found that the caller may not make the change.
bool is_prohibited(const Error& error);

// CKA_LABEL and CKA_ID. In a template for a new object, one that is empty counts as absent.
OptionalNames names_in(const Template& attributes);
OptionalNames new_names_in(const Template& attributes);

}  // namespace pudica::pkcs11
