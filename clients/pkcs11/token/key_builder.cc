#include "pkcs11/token/key_builder.h"

#include <algorithm>

#include "common/http2/credentials.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {

Result<> KeyBuilder::add_number(const Template& attributes, CK_ATTRIBUTE_TYPE type,
                                const char* name) {
  constexpr size_t kMaxNumberSize = 2048;
  const std::string_view bytes = PUDICA_TRY(required_bytes(attributes, type));
  if (bytes.empty() || bytes.size() > kMaxNumberSize) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID, cat("the key's ", name, " is empty or too long"));
  }
  Secret& number = numbers_.emplace_back(bytes.size());
  std::copy(bytes.rbegin(), bytes.rend(), number.data());
  list_.push_back(OSSL_PARAM_construct_BN(name, number.data(), number.size()));
  return {};
}

void KeyBuilder::add_bytes(const char* name, unsigned type, std::string_view bytes) {
  Secret& copy = numbers_.emplace_back(Secret::copy_of(bytes));
  list_.push_back({name, type, copy.data(), copy.size(), OSSL_PARAM_UNMODIFIED});
}

Result<Pkey> KeyBuilder::build(const char* algorithm, bool is_private) {
  list_.push_back(OSSL_PARAM_construct_end());
  const PkeyContext context(EVP_PKEY_CTX_new_from_name(nullptr, algorithm, nullptr));
  const int parts = is_private ? EVP_PKEY_KEYPAIR : EVP_PKEY_PUBLIC_KEY;
  EVP_PKEY* key = nullptr;
  if (!context || EVP_PKEY_fromdata_init(context.get()) != 1 ||
      EVP_PKEY_fromdata(context.get(), &key, parts, list_.data()) != 1) {
    return failure(CKR_ATTRIBUTE_VALUE_INVALID,
                   "the key is not valid: " + client::openssl_reason());
  }
  return Pkey(key);
}

}  // namespace pudica::pkcs11
