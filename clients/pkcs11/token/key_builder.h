// Makes an OpenSSL key of the numbers in a caller's template.
#pragma once

#include <vector>

#include "pkcs11/token/template.h"
#include "shared/base/openssl.h"
#include "shared/secrets/secret.h"

namespace pudica::pkcs11 {

// The names are those of EVP_PKEY_fromdata. The numbers, which may be secret, lie in locked pages.
class KeyBuilder {
 public:
  Result<> add_number(const Template& attributes, CK_ATTRIBUTE_TYPE type, const char* name);
  void add_bytes(const char* name, unsigned type, std::string_view bytes);
  Result<Pkey> build(const char* algorithm, bool is_private);

 private:
  std::vector<Secret> numbers_;
  std::vector<OSSL_PARAM> list_;
};

}  // namespace pudica::pkcs11
