// Keys and certificates for seeds.
#pragma once

#include "shared/base/openssl.h"

namespace pudica::fuzz {

struct Samples {
  Pkey rsa;  // of 1024 bits, which are checked sooner
  Pkey ec;
  Certificate authority;  // self-signed, for `ec`
  Certificate leaf;       // for `rsa`, from that authority

  static const Samples& get();
};

// Big-endian. `name` is one of OpenSSL's, such as "n" or "priv".
std::string number_of(const Pkey& key, const char* name);

// Uncompressed.
std::string point_of(const Pkey& key);

}  // namespace pudica::fuzz
