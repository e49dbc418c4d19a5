#include "shared/key_types/matching.h"

#include <openssl/core_names.h>

#include "shared/base/text.h"
#include "shared/key_types/fields.h"

namespace pudica {

bool same_public_key(const EVP_PKEY* one, const EVP_PKEY* other) {
  if (one == nullptr || other == nullptr) return false;
  const auto agree_on = [&](const char* name) {
    const Bignum first = number_in(one, name);
    const Bignum second = number_in(other, name);
    return first && second && BN_cmp(first.get(), second.get()) == 0;
  };
  const bool differ_in_name = EVP_PKEY_get_base_id(one) != EVP_PKEY_get_base_id(other);
  return differ_in_name ? agree_on(OSSL_PKEY_PARAM_RSA_N) && agree_on(OSSL_PKEY_PARAM_RSA_E)
                        : EVP_PKEY_eq(one, other) == 1;
}

bool certifies(const X509* certificate, const EVP_PKEY* key) {
  return same_public_key(X509_get0_pubkey(certificate), key);
}

Pkey parse_public_key(std::string_view key_info) {
  const uint8_t* cursor = byte_data(key_info);
  return Pkey(d2i_PUBKEY(nullptr, &cursor, std::ssize(key_info)));
}

}  // namespace pudica
