// Makes sealed records for new keys. Each has made a good signature before it is returned.
#pragma once

#include <functional>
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
  // unseal::generate_envelope.
  using GenerateEnvelope =
      std::function<Result<std::string>(const KeyType& type, std::string_view import_public_key,
                                        const std::function<bool()>& cancelled)>;

  Factory(store::Store& store, Signer& signer, GenerateEnvelope generate_envelope,
          bool allow_weak_keys)
      : store_(store),
        signer_(signer),
        generate_envelope_(std::move(generate_envelope)),
        allow_weak_keys_(allow_weak_keys) {}

  [[nodiscard]] bool allows_weak_keys() const { return allow_weak_keys_; }
  [[nodiscard]] std::string import_public_key() const { return store_.summary().import_public_key; }

  Result<std::string> generate(const KeyType& type, const Deadline& deadline);
  Result<std::string> unwrap(std::string_view envelope);

 private:
  Result<> prove(std::string_view record);

  store::Store& store_;
  Signer& signer_;
  const GenerateEnvelope generate_envelope_;
  const bool allow_weak_keys_;
};

}  // namespace pudica::keys
