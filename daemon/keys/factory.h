// Makes sealed records for new keys. Each has made a good signature before it is returned.
#pragma once

#include <string>
#include <string_view>

#include "keys/key.h"
#include "shared/base/deadline.h"
#include "signer/signer.h"
#include "store/store.h"

namespace pudica::keys {

// Safe to call from any thread but a signing worker.
class Factory {
 public:
  Factory(store::Store& store, Signer& signer, bool allow_weak_keys)
      : store_(store), signer_(signer), allow_weak_keys_(allow_weak_keys) {}

  [[nodiscard]] bool allows_weak_keys() const { return allow_weak_keys_; }

  Result<std::string> generate(const KeyType& type, std::string_view id, const Deadline& deadline);
  // It checks that an envelope's terms are its writer's, and leaves them to apply_terms().
  Result<std::string> unwrap(std::string_view envelope);

 private:
  Result<> prove(std::string_view record);

  store::Store& store_;
  Signer& signer_;
  const bool allow_weak_keys_;
};

}  // namespace pudica::keys
