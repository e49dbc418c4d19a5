#include "shared/key_files/openssh_ciphers.h"

#include <algorithm>
#include <array>

#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::ssh {
namespace {

constexpr size_t kTagSize = 16;

Result<std::optional<Secret>> decrypt_with_openssl(const Cipher& cipher, const Secret& key,
                                                   std::string_view box, std::string_view tag) {
  const EVP_CIPHER* algorithm = EVP_get_cipherbyname(cipher.openssl_name);
  const CipherContext context(EVP_CIPHER_CTX_new());
  Secret plain(box.size());
  std::string expected(tag);
  int size = 0;
  PUDICA_TRY(
      check_openssl(algorithm != nullptr && context &&
                        EVP_DecryptInit(context.get(), algorithm, key.data(),
                                        key.data() + EVP_CIPHER_get_key_length(algorithm)) == 1 &&
                        EVP_CIPHER_CTX_set_padding(context.get(), 0) == 1 &&
                        EVP_DecryptUpdate(context.get(), plain.data(), &size, byte_data(box),
                                          static_cast<int>(box.size())) == 1 &&
                        (tag.empty() || EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_SET_TAG,
                                                            kTagSize, expected.data()) == 1),
                    "decrypt a key"));
  if (EVP_DecryptFinal(context.get(), plain.data() + size, &size) != 1) return std::nullopt;
  return plain;
}

// OpenSSH's own construction, for packet 0. The keystream's first block gives the key of Poly1305,
// and the second half of `key` serves only packets' lengths.
Result<std::optional<Secret>> decrypt_chacha(const Cipher& cipher, const Secret& key,
                                             std::string_view box, std::string_view tag) {
  constexpr size_t kKeySize = 32;
  constexpr size_t kNonceSize = 16;
  constexpr size_t kBlockSize = 64;
  Secret key_and_nonce = Secret::copy_of(key.view().substr(0, kKeySize));
  key_and_nonce.resize(kKeySize + kNonceSize);
  const std::optional<Secret> stream = PUDICA_TRY(
      decrypt_with_openssl(cipher, key_and_nonce, cat(std::string(kBlockSize, '\0'), box), ""));
  std::array<uint8_t, kTagSize> right_tag{};
  PUDICA_TRY(check_openssl(stream && EVP_Q_mac(nullptr, "POLY1305", nullptr, nullptr, nullptr,
                                               stream->data(), kKeySize, byte_data(box), box.size(),
                                               right_tag.data(), kTagSize, nullptr) != nullptr,
                           "authenticate a key"));
  if (CRYPTO_memcmp(right_tag.data(), tag.data(), kTagSize) != 0) return std::nullopt;
  return Secret::copy_of(stream->view().substr(kBlockSize));
}

constexpr Cipher kCiphers[] = {
    {"3des-cbc", "DES-EDE3-CBC", 24 + 8, 8, 0, decrypt_with_openssl},
    {"aes128-cbc", "AES-128-CBC", 16 + 16, 16, 0, decrypt_with_openssl},
    {"aes192-cbc", "AES-192-CBC", 24 + 16, 16, 0, decrypt_with_openssl},
    {"aes256-cbc", "AES-256-CBC", 32 + 16, 16, 0, decrypt_with_openssl},
    {"aes128-ctr", "AES-128-CTR", 16 + 16, 16, 0, decrypt_with_openssl},
    {"aes192-ctr", "AES-192-CTR", 24 + 16, 16, 0, decrypt_with_openssl},
    {"aes256-ctr", "AES-256-CTR", 32 + 16, 16, 0, decrypt_with_openssl},
    {"aes128-gcm@openssh.com", "id-aes128-GCM", 16 + 12, 16, kTagSize, decrypt_with_openssl},
    {"aes256-gcm@openssh.com", "id-aes256-GCM", 32 + 12, 16, kTagSize, decrypt_with_openssl},
    {"chacha20-poly1305@openssh.com", "ChaCha20", 64, 8, kTagSize, decrypt_chacha},
};

}  // namespace

const Cipher* cipher_named(std::string_view name) {
  const Cipher* cipher = std::ranges::find(kCiphers, name, &Cipher::name);
  return cipher != std::end(kCiphers) ? cipher : nullptr;
}

}  // namespace pudica::ssh
