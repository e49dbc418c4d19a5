#include "pkcs11/token/openssl_key.h"

#include "pkcs11/token/cryptoki.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

Result<> verdict_of(int verified) {
  if (verified != 1) return failure(CKR_SIGNATURE_INVALID, "the signature does not match");
  return {};
}

}  // namespace

EVP_PKEY* OpensslKey::get() const {
  std::call_once(decoded_, [this] {
    const uint8_t* cursor = byte_data(der_);
    key_.reset(d2i_PUBKEY(nullptr, &cursor, std::ssize(der_)));
  });
  return key_.get();
}

Result<PkeyContext> OpensslKey::prepare(int (*initialize)(EVP_PKEY_CTX*),
                                        const Setup& setup) const {
  PkeyContext context(EVP_PKEY_CTX_new(get(), nullptr));
  PUDICA_TRY(
      check_openssl(context && initialize(context.get()) == 1 && (!setup || setup(context.get())),
                    "use a public key"));
  return context;
}

Result<> OpensslKey::verify(std::string_view input, std::string_view signature,
                            const Setup& setup) const {
  const PkeyContext context = PUDICA_TRY(prepare(EVP_PKEY_verify_init, setup));
  return verdict_of(EVP_PKEY_verify(context.get(), byte_data(signature), signature.size(),
                                    byte_data(input), input.size()));
}

Result<> OpensslKey::verify_message(std::string_view message, std::string_view signature,
                                    const Setup& setup) const {
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  EVP_PKEY_CTX* inner = nullptr;
  PUDICA_TRY(
      check_openssl(context && get() != nullptr &&
                        EVP_DigestVerifyInit(context.get(), &inner, nullptr, nullptr, get()) == 1 &&
                        (!setup || setup(inner)),
                    "use a public key"));
  return verdict_of(EVP_DigestVerify(context.get(), byte_data(signature), signature.size(),
                                     byte_data(message), message.size()));
}

Result<std::string> OpensslKey::encrypt(std::string_view input, const Setup& setup) const {
  const PkeyContext context = PUDICA_TRY(prepare(EVP_PKEY_encrypt_init, setup));
  size_t size = EVP_PKEY_get_size(get());
  std::string ciphertext(size, '\0');
  PUDICA_TRY(check_openssl(EVP_PKEY_encrypt(context.get(), writable_data(ciphertext), &size,
                                            byte_data(input), input.size()) == 1,
                           "encrypt"));
  return ciphertext;
}

}  // namespace pudica::pkcs11
