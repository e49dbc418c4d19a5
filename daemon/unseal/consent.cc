#include "unseal/consent.h"

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::unseal {
namespace {

using SigningContext = Owned<EVP_MD_CTX, EVP_MD_CTX_free>;

Pkey consent_pair(std::string_view private_key) {
  return Pkey(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, byte_data(private_key),
                                           private_key.size()));
}

// The header names its store and its revision, so a signature serves once.
std::string consent_message(std::string_view next_header) {
  return cat("pudica next header", next_header);
}

}  // namespace

Result<std::string> consent_public_key(std::string_view private_key) {
  const Pkey pair = consent_pair(private_key);
  std::string public_key(32, '\0');
  size_t size = public_key.size();
  PUDICA_TRY(check_openssl(
      pair && EVP_PKEY_get_raw_public_key(pair.get(), writable_data(public_key), &size) == 1,
      "make an Ed25519 key"));
  return public_key;
}

Result<std::string> sign_consent(std::string_view private_key, std::string_view next_header) {
  const Pkey pair = consent_pair(private_key);
  const SigningContext context(EVP_MD_CTX_new());
  const std::string message = consent_message(next_header);
  std::string signature(64, '\0');
  size_t size = signature.size();
  PUDICA_TRY(check_openssl(
      pair && context &&
          EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, pair.get()) == 1 &&
          EVP_DigestSign(context.get(), writable_data(signature), &size, byte_data(message),
                         message.size()) == 1,
      "sign the header"));
  return signature;
}

bool is_consent(std::string_view public_key, std::string_view next_header,
                std::string_view signature) {
  const Pkey key(EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, byte_data(public_key),
                                             public_key.size()));
  const SigningContext context(EVP_MD_CTX_new());
  const std::string message = consent_message(next_header);
  return key && context &&
         EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1 &&
         EVP_DigestVerify(context.get(), byte_data(signature), signature.size(), byte_data(message),
                          message.size()) == 1;
}

Error shares_needed() {
  return {Category::kPermissionDenied, "SHARES_NEEDED",
          "a store that has a split slot changes its slots and its master key only with shares; "
          "give those"};
}

}  // namespace pudica::unseal
