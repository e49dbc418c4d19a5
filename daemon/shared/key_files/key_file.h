// Reads private keys from files as people have them.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/openssl.h"
#include "shared/secrets/secret.h"

namespace pudica {

inline constexpr size_t kMaxKeyFileSize = size_t{1024} * 1024;

struct KeyFile {
  Pkey key;
  // The key's certificate and its issuers, as DER, as far as the file has them.
  std::vector<std::string> chain;
};

// Asked at most once, and only if the file is encrypted.
using PasswordSource = std::function<Result<Secret>()>;

// Takes PKCS#1, SEC1, PKCS#8, PKCS#12 and OpenSSH's format, as PEM, bare base64 or DER, encrypted
// or not. For anything else the error says what the file is and how to convert it. It loads
// OpenSSL's legacy provider.
Result<KeyFile> parse_key_file(std::string_view bytes, const PasswordSource& password);

}  // namespace pudica
