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

// A type of key that can be generated.
struct KeyType {
  static Result<KeyType> named(std::string_view name);

  std::string_view name;
  pudica_shape shape;
  int rsa_bits;  // 0 for an EC key
};

// Safe to call from any thread but a signing worker.
class Factory {
 public:
  // unseal::generate_rsa_envelope.
  using GenerateRsa = std::function<Result<std::string>(
      int bits, std::string_view import_public_key, const std::function<bool()>& cancelled)>;

  Factory(store::Store& store, Signer& signer, GenerateRsa generate_rsa, bool allow_weak_keys)
      : store_(store),
        signer_(signer),
        generate_rsa_(std::move(generate_rsa)),
        allow_weak_keys_(allow_weak_keys) {}

  [[nodiscard]] bool allows_weak_keys() const { return allow_weak_keys_; }
  [[nodiscard]] std::string import_public_key() const { return store_.summary().import_public_key; }

  Result<std::string> generate(const KeyType& type, const Deadline& deadline);
  Result<std::string> unwrap(std::string_view envelope);

 private:
  Result<> prove(std::string_view record);

  store::Store& store_;
  Signer& signer_;
  const GenerateRsa generate_rsa_;
  const bool allow_weak_keys_;
};

}  // namespace pudica::keys
