#include "shared/base/cipher.h"

#include <openssl/kdf.h>

#include <array>
#include <cstring>

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

int length_of(std::string_view bytes) { return static_cast<int>(bytes.size()); }

// Runs all of GCM but its last step. Returns null on failure.
CipherContext run_gcm(const GcmKey& key, bool encrypt, std::string_view input, uint8_t* output) {
  std::array<uint8_t, 12> nonce{};
  std::memcpy(nonce.data(), &key.nonce, sizeof key.nonce);
  CipherContext context(EVP_CIPHER_CTX_new());
  int written = 0;
  const bool ran = context && key.key.size() == kCipherKeySize &&
                   EVP_CipherInit_ex(context.get(), EVP_aes_256_gcm(), nullptr, byte_data(key.key),
                                     nonce.data(), encrypt ? 1 : 0) == 1 &&
                   (key.associated.empty() ||
                    EVP_CipherUpdate(context.get(), nullptr, &written, byte_data(key.associated),
                                     length_of(key.associated)) == 1) &&
                   (input.empty() || EVP_CipherUpdate(context.get(), output, &written,
                                                      byte_data(input), length_of(input)) == 1);
  return ran ? std::move(context) : nullptr;
}

bool finish_gcm(const CipherContext& context) {
  std::array<uint8_t, EVP_MAX_BLOCK_LENGTH> nothing{};
  int written = 0;
  return EVP_CipherFinal_ex(context.get(), nothing.data(), &written) == 1;
}

Pkey x25519_pair(std::string_view private_key) {
  return Pkey(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, nullptr, byte_data(private_key),
                                           private_key.size()));
}

}  // namespace

Result<> hkdf(std::string_view key, std::string_view salt, std::string_view info,
              std::span<uint8_t> out) {
  const PkeyContext context(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr));
  size_t size = out.size();
  return check_openssl(
      context && EVP_PKEY_derive_init(context.get()) == 1 &&
          EVP_PKEY_CTX_set_hkdf_md(context.get(), EVP_sha256()) == 1 &&
          EVP_PKEY_CTX_set1_hkdf_key(context.get(), byte_data(key), length_of(key)) == 1 &&
          (salt.empty() ||
           EVP_PKEY_CTX_set1_hkdf_salt(context.get(), byte_data(salt), length_of(salt)) == 1) &&
          EVP_PKEY_CTX_add1_hkdf_info(context.get(), byte_data(info), length_of(info)) == 1 &&
          EVP_PKEY_derive(context.get(), out.data(), &size) == 1,
      "derive a key");
}

Result<std::string> gcm_encrypt(const GcmKey& key, std::string_view plaintext) {
  std::string box(plaintext.size() + kGcmTagSize, '\0');
  const CipherContext context = run_gcm(key, true, plaintext, writable_data(box));
  PUDICA_TRY(check_openssl(context && finish_gcm(context) &&
                               EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_GET_TAG, kGcmTagSize,
                                                   &box[plaintext.size()]) == 1,
                           "encrypt"));
  return box;
}

bool gcm_decrypt(const GcmKey& key, std::string_view box, std::span<uint8_t> plaintext) {
  if (box.size() != plaintext.size() + kGcmTagSize) return false;
  std::string tag(box.substr(plaintext.size()));
  const CipherContext context =
      run_gcm(key, false, box.substr(0, plaintext.size()), plaintext.data());
  return context &&
         EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_GCM_SET_TAG, kGcmTagSize, tag.data()) == 1 &&
         finish_gcm(context);
}

Result<std::string> x25519_public_key(std::string_view private_key) {
  const Pkey pair = x25519_pair(private_key);
  std::string public_key(kCipherKeySize, '\0');
  size_t size = public_key.size();
  PUDICA_TRY(check_openssl(
      pair && EVP_PKEY_get_raw_public_key(pair.get(), writable_data(public_key), &size) == 1,
      "make an X25519 key"));
  return public_key;
}

bool x25519(std::string_view private_key, std::string_view public_key, std::span<uint8_t> shared) {
  const Pkey own = x25519_pair(private_key);
  const Pkey peer(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, nullptr, byte_data(public_key),
                                              public_key.size()));
  if (!own || !peer) return false;
  const PkeyContext context(EVP_PKEY_CTX_new(own.get(), nullptr));
  size_t size = shared.size();
  return context && EVP_PKEY_derive_init(context.get()) == 1 &&
         EVP_PKEY_derive_set_peer(context.get(), peer.get()) == 1 &&
         EVP_PKEY_derive(context.get(), shared.data(), &size) == 1;
}

}  // namespace pudica
