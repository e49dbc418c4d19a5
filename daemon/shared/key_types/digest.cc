#include "shared/key_types/digest.h"

#include <openssl/evp.h>

#include <array>
#include <cstdlib>

#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica {

const Digest& Digest::of(Hash hash) {
  using std::literals::operator""sv;
  const auto fetch = [](const char* name) { return EVP_MD_fetch(nullptr, name, nullptr); };
  static const std::array<Digest, 5> digests{{
      {"sha1", 20, "\x30\x21\x30\x09\x06\x05\x2b\x0e\x03\x02\x1a\x05\x00\x04\x14"sv, fetch("SHA1")},
      {"sha224", 28,
       "\x30\x2d\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x04\x05\x00\x04\x1c"sv,
       fetch("SHA224")},
      {"sha256", 32,
       "\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20"sv,
       fetch("SHA256")},
      {"sha384", 48,
       "\x30\x41\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x02\x05\x00\x04\x30"sv,
       fetch("SHA384")},
      {"sha512", 64,
       "\x30\x51\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x03\x05\x00\x04\x40"sv,
       fetch("SHA512")},
  }};
  return digests[static_cast<size_t>(hash) - 1];
}

std::string Digest::operator()(std::string_view data) const {
  std::string out(size, '\0');
  if (EVP_Digest(data.data(), data.size(), writable_data(out), nullptr, algorithm, nullptr) != 1) {
    log_error(cat("OpenSSL cannot compute ", name));
    std::abort();
  }
  return out;
}

}  // namespace pudica
