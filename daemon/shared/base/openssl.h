// Ownership of OpenSSL's objects, and its failures as Errors.
#pragma once

#include <openssl/bn.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/x509.h>

#include <memory>
#include <string>

#include "shared/base/result.h"

namespace pudica {

template <auto Free>
struct FreeWith {
  template <typename T>
  void operator()(T* object) const {
    Free(object);
  }
};

template <typename T, auto Free>
using Owned = std::unique_ptr<T, FreeWith<Free>>;

using Bignum = Owned<BIGNUM, BN_clear_free>;
using BignumContext = Owned<BN_CTX, BN_CTX_free>;
using Certificate = Owned<X509, X509_free>;
using CipherContext = Owned<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free>;
using Pkey = Owned<EVP_PKEY, EVP_PKEY_free>;
using PkeyContext = Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free>;

// For calls that fail only when memory runs out or OpenSSL is misconfigured.
inline Result<> check_openssl(bool succeeded, const char* action) {
  if (succeeded) return {};
  const char* cause = ERR_reason_error_string(ERR_peek_last_error());
  return Error{Category::kInternal, "SYSTEM_ERROR",
               std::string("OpenSSL failed to ") + action + ": " +
                   (cause != nullptr ? cause : "no reason given")};
}

// Calls an i2d function. The result is not wiped: use it for public things only.
template <typename T>
std::string to_der(int (*encode)(const T*, unsigned char**), const T* object) {
  unsigned char* bytes = nullptr;
  const int size = encode(object, &bytes);
  if (size <= 0) return {};
  std::string der(reinterpret_cast<char*>(bytes), size);
  OPENSSL_free(bytes);
  return der;
}

}  // namespace pudica
