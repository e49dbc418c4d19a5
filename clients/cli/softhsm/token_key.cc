#include "cli/softhsm/token_key.h"

#include <nss/pkcs11t.h>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli::softhsm {
namespace {

constexpr uint64_t kKeyUnderUserPin = 0x8000534d;
constexpr size_t kSaltSize = 8;
constexpr size_t kAesBlockSize = 16;
constexpr size_t kAesKeySize = 32;
constexpr size_t kLeastHashes = 1500;
constexpr std::string_view kKeyMark =
    "RJR";  // It precedes the key, and shows that the PIN is right.
// The salt, an IV, and the mark and key with their padding.
constexpr size_t kLockedKeySize = kSaltSize + 4 * kAesBlockSize;

// SHA-256 of the salt and the PIN, and then of each digest in turn.
Result<Secret> key_from_pin(std::string_view salt, std::string_view pin) {
  Secret state = Secret::copy_of(salt);
  state.append(pin);
  Secret digest(kAesKeySize);
  const size_t hashes = kLeastHashes + static_cast<uint8_t>(salt.back());
  for (size_t done = 0; done < hashes; ++done) {
    const Secret& input = done == 0 ? state : digest;
    PUDICA_TRY(check_openssl(
        EVP_Digest(input.data(), input.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1,
        "hash a PIN"));
  }
  return digest;
}

// `box` is an IV and then AES-256-CBC with PKCS#7 padding. Nothing authenticates it.
std::optional<Secret> open_box(const Secret& key, std::string_view box) {
  if (box.size() < 2 * kAesBlockSize) return std::nullopt;
  const std::string_view ciphertext = box.substr(kAesBlockSize);
  const CipherContext context(EVP_CIPHER_CTX_new());
  Secret plain(box.size());
  int body = 0;
  int tail = 0;
  if (!context ||
      EVP_DecryptInit_ex2(context.get(), EVP_aes_256_cbc(), key.data(), byte_data(box), nullptr) !=
          1 ||
      EVP_DecryptUpdate(context.get(), plain.data(), &body, byte_data(ciphertext),
                        static_cast<int>(ciphertext.size())) != 1 ||
      EVP_DecryptFinal_ex(context.get(), plain.data() + body, &tail) != 1) {
    return std::nullopt;
  }
  plain.resize(body + tail);
  return plain;
}

}  // namespace

Result<TokenKey> TokenKey::unlock(const ObjectFile& token, std::string_view pin) {
  const std::string_view locked = token.bytes(kKeyUnderUserPin);
  if (locked.empty()) {
    return Error{Category::kFailedPrecondition, "BAD_TOKEN",
                 "it has no user PIN; set one with `pkcs11-tool --init-pin`, or get a whole copy"};
  }
  if (locked.size() != kLockedKeySize) return damaged_file("the token's key has the wrong size");
  const Secret pin_key = PUDICA_TRY(key_from_pin(locked.substr(0, kSaltSize), pin));
  const std::optional<Secret> plain = open_box(pin_key, locked.substr(kSaltSize));
  if (!plain || plain->size() != kKeyMark.size() + kAesKeySize ||
      !plain->view().starts_with(kKeyMark)) {
    return Error{Category::kInvalidArgument, "WRONG_PASSWORD",
                 cat("wrong user PIN; ", advice_on_wrong_password(pin))};
  }
  return TokenKey(Secret::copy_of(plain->view().substr(kKeyMark.size())));
}

Result<Secret> TokenKey::read(const ObjectFile& object, uint64_t type) const {
  const std::string_view stored = object.bytes(type);
  if (!PUDICA_TRY(object.flag(CKA_PRIVATE)) || stored.empty()) return Secret::copy_of(stored);
  std::optional<Secret> plain = open_box(key_, stored);
  if (!plain) return damaged_file("the token's key does not open it");
  return *std::move(plain);
}

}  // namespace pudica::cli::softhsm
