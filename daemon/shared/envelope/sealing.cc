#include "shared/envelope/sealing.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include <array>
#include <cstring>

#include "shared/base/cipher.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/table.h"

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

// It encrypts and decrypts alike.
Result<> apply_keystream(std::string_view key, std::string_view input, uint8_t* output,
                         OSSL_LIB_CTX* library) {
  const Owned<EVP_CIPHER, EVP_CIPHER_free> cipher(
      EVP_CIPHER_fetch(library, "AES-256-CTR", nullptr));
  const CipherContext context(EVP_CIPHER_CTX_new());
  const std::array<uint8_t, 16> counter{};
  int written = 0;
  return check_openssl(cipher && context &&
                           EVP_EncryptInit_ex2(context.get(), cipher.get(), byte_data(key),
                                               counter.data(), nullptr) == 1 &&
                           EVP_EncryptUpdate(context.get(), output, &written, byte_data(input),
                                             static_cast<int>(input.size())) == 1,
                       "seal or unseal a key");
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

  std::string ciphertext(record.private_part.size(), '\0');
  PUDICA_TRY(
      apply_keystream(cipher_key, record.private_part.view(), writable_data(ciphertext), library));
  const std::string body = cat(as_view(&header, sizeof header), record.public_part, ciphertext);
  std::string tag(PUDICA_TAG_SIZE, '\0');
  PUDICA_TRY(cmac(mac_key, body, writable_data(tag), library));
  return body + tag;
}

Result<PlainRecord> open_record(std::string_view record, std::string_view master_key) {
  const KeyType& type = *PUDICA_TRY(public_key_of_record(record)).type;
  const pudica_record_layout layout = pudica_record_layout_of(type.shape);
  const std::string_view identifier =
      record.substr(offsetof(pudica_record_header, identifier), PUDICA_IDENTIFIER_SIZE);
  const Secret keys = PUDICA_TRY(derive(master_key, PUDICA_LABEL_SIGNING_KEY, identifier, nullptr));

  Secret tag(PUDICA_TAG_SIZE);
  PUDICA_TRY(cmac(keys.view().substr(PUDICA_MASTER_KEY_SIZE), record.substr(0, layout.tag_offset),
                  tag.data(), nullptr));
  if (CRYPTO_memcmp(tag.data(), &record[layout.tag_offset], tag.size()) != 0) {
    return Error{Category::kDataLoss, "KEY_DAMAGED",
                 "the key's sealed record is not authentic; try an older backup"};
  }
  PlainRecord plain = empty_record(type);
  plain.public_part = record.substr(layout.public_offset, plain.public_part.size());
  PUDICA_TRY(apply_keystream(keys.view().substr(0, PUDICA_MASTER_KEY_SIZE),
                             record.substr(layout.private_offset, plain.private_part.size()),
                             plain.private_part.data(), nullptr));
  return plain;
}

}  // namespace pudica
