// What needs no private key, and so no daemon.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "shared/base/openssl.h"

namespace pudica::pkcs11 {

// A public key that OpenSSL decodes at its first use. Thread-safe.
class OpensslKey {
 public:
  // Chooses the padding or the scheme, and says whether it could.
  using Setup = std::function<bool(EVP_PKEY_CTX*)>;

  // The SubjectPublicKeyInfo must outlast it.
  explicit OpensslKey(std::string_view der) : der_(der) {}

  // `input` is a digest, or what the padding takes in its place.
  Result<> verify(std::string_view input, std::string_view signature,
                  const Setup& setup = {}) const;
  // For a scheme that takes the message itself.
  Result<> verify_message(std::string_view message, std::string_view signature,
                          const Setup& setup = {}) const;
  Result<std::string> encrypt(std::string_view input, const Setup& setup = {}) const;

  // Null if OpenSSL refuses the key.
  [[nodiscard]] EVP_PKEY* get() const;

 private:
  Result<PkeyContext> prepare(int (*initialize)(EVP_PKEY_CTX*), const Setup& setup) const;

  std::string_view der_;
  mutable std::once_flag decoded_;
  mutable Pkey key_;
};

}  // namespace pudica::pkcs11
