#include "shared/envelope/sealing.h"

#include <openssl/rand.h>

#include <array>
#include <cstring>

#include "shared/base/cipher.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

constexpr size_t kDerivedBlocks = 4;

std::string_view label_of(pudica_purpose purpose) {
  switch (purpose) {
    case PUDICA_PURPOSE_IMPORT_KEY:
      return PUDICA_LABEL_IMPORT_KEY;
    case PUDICA_PURPOSE_NEXT_MASTER:
      return PUDICA_LABEL_NEXT_MASTER;
    default:
      return PUDICA_LABEL_SIGNING_KEY;
  }
}

std::string big_endian(uint32_t number) {
  const uint32_t swapped = __builtin_bswap32(number);
  return std::string(as_view(&swapped, sizeof swapped));
}

Result<std::string> encrypt(std::string_view key, std::string_view plaintext,
                            OSSL_LIB_CTX* library) {
  const Owned<EVP_CIPHER, EVP_CIPHER_free> cipher(
      EVP_CIPHER_fetch(library, "AES-256-CTR", nullptr));
  const CipherContext context(EVP_CIPHER_CTX_new());
  const std::array<uint8_t, 16> counter{};
  std::string ciphertext(plaintext.size(), '\0');
  int written = 0;
  PUDICA_TRY(check_openssl(
      cipher && context &&
          EVP_EncryptInit_ex2(context.get(), cipher.get(), byte_data(key), counter.data(),
                              nullptr) == 1 &&
          EVP_EncryptUpdate(context.get(), writable_data(ciphertext), &written,
                            byte_data(plaintext), static_cast<int>(plaintext.size())) == 1,
      "seal a key"));
  return ciphertext;
}

}  // namespace

Result<> cmac(std::string_view key, std::string_view message, uint8_t* tag, OSSL_LIB_CTX* library) {
  return check_openssl(
      EVP_Q_mac(library, "CMAC", nullptr, "AES-256-CBC", nullptr, key.data(), key.size(),
                byte_data(message), message.size(), tag, PUDICA_TAG_SIZE, nullptr) != nullptr,
      "compute a MAC");
}

Result<Secret> derive(std::string_view root, std::string_view label, std::string_view context,
                      OSSL_LIB_CTX* library) {
  Secret keys(kDerivedBlocks * PUDICA_TAG_SIZE);
  for (size_t block = 0; block < kDerivedBlocks; ++block) {
    const std::string input =
        cat(big_endian(block + 1), label, std::string(1, '\0'), context, big_endian(512));
    PUDICA_TRY(cmac(root, input, keys.data() + block * PUDICA_TAG_SIZE, library));
  }
  return keys;
}

Result<Secret> fresh_bytes(size_t size, const PlainRecord& record, std::string_view context) {
  constexpr int kRandomSize = 32;
  Secret material(kRandomSize);
  PUDICA_TRY(check_openssl(RAND_priv_bytes(material.data(), kRandomSize) == 1, "get random bytes"));
  material.append(record.private_part.view());
  Secret bytes(size);
  PUDICA_TRY(hkdf(material.view(), sha256(record.public_part), sha256(context), bytes.span()));
  return bytes;
}

Result<std::string> seal_record(const PlainRecord& record, pudica_purpose purpose,
                                std::string_view root, uint32_t epoch, OSSL_LIB_CTX* library,
                                std::string_view bound_identifier) {
  pudica_record_header header{.version = PUDICA_RECORD_VERSION,
                              .purpose = static_cast<uint8_t>(purpose),
                              .shape = static_cast<uint8_t>(record.shape),
                              .bound = static_cast<uint8_t>(!bound_identifier.empty()),
                              .epoch = epoch};
  std::memcpy(header.magic, PUDICA_RECORD_MAGIC, sizeof header.magic);
  const Secret fresh = PUDICA_TRY(fresh_bytes(PUDICA_IDENTIFIER_SIZE, record, "identifier"));
  (bound_identifier.empty() ? fresh.view() : bound_identifier)
      .copy(reinterpret_cast<char*>(header.identifier), sizeof header.identifier);

  const Secret keys = PUDICA_TRY(derive(
      root, label_of(purpose), as_view(header.identifier, sizeof header.identifier), library));
  const std::string_view cipher_key = keys.view().substr(0, PUDICA_MASTER_KEY_SIZE);
  const std::string_view mac_key = keys.view().substr(PUDICA_MASTER_KEY_SIZE);

  const std::string ciphertext =
      PUDICA_TRY(encrypt(cipher_key, record.private_part.view(), library));
  const std::string body = cat(as_view(&header, sizeof header), record.public_part, ciphertext);
  std::string tag(PUDICA_TAG_SIZE, '\0');
  PUDICA_TRY(cmac(mac_key, body, writable_data(tag), library));
  return body + tag;
}

}  // namespace pudica
