#include "keys/schemes/padding.h"

#include <cstring>
#include <span>

#include "shared/base/text.h"

namespace pudica::keys {
namespace {

void wipe(std::string& bytes) { explicit_bzero(bytes.data(), bytes.size()); }

// target ^= MGF1(seed)
void apply_mask(std::span<char> target, std::span<const char> seed, const Digest& hash) {
  std::string input(seed.size() + 4, '\0');
  std::memcpy(input.data(), seed.data(), seed.size());
  // A modulus has at most 512 bytes, so the counter fits its last byte.
  for (size_t done = 0; done < target.size(); ++input.back()) {
    std::string mask = hash(input);
    for (size_t i = 0; i < mask.size() && done < target.size(); ++i) target[done++] ^= mask[i];
    wipe(mask);
  }
  wipe(input);
}

// All ones if the two are equal, and zero if not. The compiler is kept from seeing that.
size_t equal_mask(char left, char right) {
  size_t difference = static_cast<uint8_t>(left ^ right);
  __asm__("" : "+r"(difference));
  size_t mask = 0 - ((difference - 1) >> 63);
  __asm__("" : "+r"(mask));
  return mask;
}

}  // namespace

Result<std::string> pad_pkcs1(std::string_view digest_info, size_t modulus_bytes) {
  if (digest_info.size() + 11 > modulus_bytes) {
    return Error{Category::kInvalidArgument, "BAD_DIGEST",
                 cat("this key has room for a DigestInfo of ", modulus_bytes - 11, " bytes, not ",
                     digest_info.size())};
  }
  std::string block(modulus_bytes - digest_info.size(), '\xff');
  block[0] = 0;
  block[1] = 1;
  block.back() = 0;
  return block.append(digest_info);
}

Result<std::string> pad_pss(std::string_view digest, const Digest& hash, const Digest& mask_hash,
                            size_t salt_size, size_t modulus_bits) {
  const size_t bits = modulus_bits - 1;
  const size_t size = (bits + 7) / 8;
  const size_t room = size - hash.size - 2;
  if (salt_size > room) {
    return Error{Category::kInvalidArgument, "BAD_PARAMETERS",
                 cat("with ", hash.name, " this key has room for a salt of ", room, " bytes, not ",
                     salt_size)};
  }
  const std::string salt = random_bytes(salt_size);
  const std::string seed = hash(cat(std::string(8, '\0'), digest, salt));
  std::string data = cat(std::string(room - salt_size, '\0'), "\x01", salt);
  apply_mask(data, seed, mask_hash);
  data[0] = static_cast<char>(data[0] & (0xff >> (8 * size - bits)));
  return cat(std::string((modulus_bits + 7) / 8 - size, '\0'), data, seed, "\xbc");
}

// block = 00 | masked seed | masked (label digest | zeros | 01 | message)
size_t unmask_oaep(std::string& block, std::string_view label_digest, const Digest& mask_hash) {
  const size_t digest_size = label_digest.size();
  const std::span<char> seed = std::span(block).subspan(1, digest_size);
  const std::span<char> data = std::span(block).subspan(1 + digest_size);
  apply_mask(seed, data, mask_hash);
  apply_mask(data, seed, mask_hash);

  size_t good = equal_mask(block[0], 0);
  for (size_t i = 0; i < digest_size; ++i) good &= equal_mask(data[i], label_digest[i]);
  size_t found = 0;
  size_t start = 0;
  for (size_t i = digest_size; i < data.size(); ++i) {
    const size_t one = equal_mask(data[i], 1);
    start |= ~found & one & (i + 1);
    found |= one;
    good &= found | equal_mask(data[i], 0);
  }
  return good & found & (1 + digest_size + start);
}

}  // namespace pudica::keys
