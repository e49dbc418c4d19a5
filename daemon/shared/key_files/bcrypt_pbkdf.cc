#include "shared/key_files/bcrypt_pbkdf.h"

#include <endian.h>
#include <openssl/blowfish.h>

#include <iterator>
#include <new>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/key_files/ssh_wire.h"

namespace pudica {
namespace {

constexpr size_t kDigestWords = 16;  // of SHA-512
constexpr size_t kHashWords = 8;
constexpr size_t kHashSize = 4 * kHashWords;
constexpr int kRepeats = 64;
constexpr std::string_view kPlaintext = "OxychromaticBlowfishSwatDynamite";
constexpr BF_LONG kNoSalt[kDigestWords] = {};

// All that depends on the password.
struct Workspace {
  BF_KEY state;
  BF_LONG password[kDigestWords];
  BF_LONG salt[kDigestWords];
  BF_LONG hash[kHashWords];
};

// Only OpenSSL's old interface lets a caller make the key schedule.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
void encrypt_block(BF_LONG* halves, const BF_KEY& state) { BF_encrypt(halves, &state); }
#pragma GCC diagnostic pop

// factor * atan(1 / x) * 2^bits, by Gregory's series. Null on failure.
Bignum scaled_arctangent(BN_ULONG factor, BN_ULONG x, int bits) {
  const Bignum power(BN_new());
  const Bignum term(BN_new());
  Bignum sum(BN_new());
  bool ok = power && term && sum && BN_set_word(power.get(), factor * x) == 1 &&
            BN_lshift(power.get(), power.get(), bits) == 1;
  for (BN_ULONG odd = 1; ok && BN_is_zero(power.get()) == 0; odd += 2) {
    ok = BN_div_word(power.get(), x * x) < x * x && BN_copy(term.get(), power.get()) != nullptr &&
         BN_div_word(term.get(), odd) < odd &&
         (odd % 4 == 1 ? BN_add : BN_sub)(sum.get(), sum.get(), term.get()) == 1;
  }
  return ok ? std::move(sum) : nullptr;
}

// Blowfish starts from the fraction of pi, which is 16 atan(1/5) - 4 atan(1/239).
Result<BF_KEY> initial_state() {
  constexpr int kBits = 8 * sizeof(BF_KEY);
  constexpr int kGuardBits = 64;
  const Bignum pi = scaled_arctangent(16, 5, kBits + kGuardBits);
  const Bignum excess = scaled_arctangent(4, 239, kBits + kGuardBits);
  std::string digits(1 + sizeof(BF_KEY) + (kGuardBits / 8), '\0');
  PUDICA_TRY(check_openssl(
      pi && excess && BN_sub(pi.get(), pi.get(), excess.get()) == 1 &&
          BN_bn2binpad(pi.get(), writable_data(digits), static_cast<int>(digits.size())) > 0,
      "set up Blowfish"));
  ssh::Reader fraction(std::string_view(digits).substr(1));
  BF_KEY state;
  for (BF_LONG& word : state.P) word = fraction.uint32();
  for (BF_LONG& word : state.S) word = fraction.uint32();
  return state;
}

// Blowfish's key schedule, from the state as it is, with `salt` mixed into each block.
void expand_state(BF_KEY& state, const BF_LONG* key, const BF_LONG* salt) {
  for (size_t i = 0; i < std::size(state.P); ++i) state.P[i] ^= key[i % kDigestWords];
  BF_LONG block[2] = {};
  size_t salted = 0;
  const auto refill = [&](BF_LONG* words, size_t count) {
    for (size_t i = 0; i < count; i += 2) {
      block[0] ^= salt[salted++ % kDigestWords];
      block[1] ^= salt[salted++ % kDigestWords];
      encrypt_block(block, state);
      words[i] = block[0];
      words[i + 1] = block[1];
    }
  };
  refill(state.P, std::size(state.P));
  refill(state.S, std::size(state.S));
}

// Its words are then in the order of this CPU, which is the little-endian one of the output.
void bcrypt_hash(const BF_KEY& initial, Workspace& work) {
  work.state = initial;
  expand_state(work.state, work.password, work.salt);
  for (int i = 0; i < kRepeats; ++i) {
    expand_state(work.state, work.salt, kNoSalt);
    expand_state(work.state, work.password, kNoSalt);
  }
  ssh::Reader plaintext(kPlaintext);
  for (BF_LONG& word : work.hash) word = plaintext.uint32();
  for (size_t word = 0; word < kHashWords; word += 2) {
    for (int i = 0; i < kRepeats; ++i) encrypt_block(&work.hash[word], work.state);
  }
}

Result<> digest_to_words(std::string_view bytes, BF_LONG (&words)[kDigestWords]) {
  PUDICA_TRY(check_openssl(EVP_Digest(bytes.data(), bytes.size(), reinterpret_cast<uint8_t*>(words),
                                      nullptr, EVP_sha512(), nullptr) == 1,
                           "hash a password"));
  for (BF_LONG& word : words) word = be32toh(word);
  return {};
}

}  // namespace

// PBKDF2 over bcrypt_hash, except that the bytes of its blocks are interleaved.
Result<Secret> bcrypt_pbkdf(std::string_view password, std::string_view salt, uint32_t rounds,
                            size_t size) {
  static const Result<BF_KEY> initial = initial_state();
  if (!initial.ok()) return initial.error();
  Secret pages(sizeof(Workspace));
  Workspace& work = *new (pages.data()) Workspace;
  const std::string_view hash = as_view(work.hash, kHashSize);
  PUDICA_TRY(digest_to_words(password, work.password));

  Secret key(size);
  const size_t blocks = (size + kHashSize - 1) / kHashSize;
  for (size_t block = 0; block < blocks; ++block) {
    const std::string numbered_salt = cat(salt, ssh::uint32(block + 1));
    for (uint32_t round = 0; round < rounds; ++round) {
      PUDICA_TRY(digest_to_words(round == 0 ? std::string_view(numbered_salt) : hash, work.salt));
      bcrypt_hash(*initial, work);
      for (size_t i = block; i < size; i += blocks) key.data()[i] ^= byte_data(hash)[i / blocks];
    }
  }
  return key;
}

}  // namespace pudica
