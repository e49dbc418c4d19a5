#include "shared/key_types/public_key.h"

#include <algorithm>
#include <bit>

#include "engine/record.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

using std::literals::operator""sv;

// OpenSSL's encoders take a hundred times longer than a lookup in the store.
constexpr auto kRsaAlgorithm = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01\x05\x00"sv;
constexpr auto kEcAlgorithm = "\x06\x07\x2a\x86\x48\xce\x3d\x02\x01"sv;
constexpr auto kP256 = "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"sv;
constexpr auto kP384 = "\x06\x05\x2b\x81\x04\x00\x22"sv;

std::string element(char tag, std::string_view contents) {
  std::string out(1, tag);
  const size_t size = contents.size();
  if (size > 0xff) {
    out += {'\x82', static_cast<char>(size >> 8)};
  } else if (size > 0x7f) {
    out += '\x81';
  }
  out += static_cast<char>(size);
  return out.append(contents);
}

std::string sequence(std::string_view contents) { return element('\x30', contents); }

std::string_view without_leading_zeros(std::string_view number) {
  return number.substr(std::min(number.find_first_not_of('\0'), number.size()));
}

std::string integer(std::string_view number) {
  number = without_leading_zeros(number);
  const bool needs_zero = number.empty() || (number[0] & 0x80) != 0;
  return element('\x02', cat(needs_zero ? "\0"sv : ""sv, number));
}

std::string key_info(std::string_view algorithm, std::string_view key) {
  return sequence(sequence(algorithm) + element('\x03', cat("\0"sv, key)));
}

Error damaged() {
  return {Category::kDataLoss, "KEY_DAMAGED",
          "the key's sealed record is not authentic; restore it from a backup"};
}

std::string reversed(std::string_view bytes) { return {bytes.rbegin(), bytes.rend()}; }

}  // namespace

Result<PublicKey> PublicKey::of_record(std::string_view record) {
  if (record.size() < sizeof(pudica_record_header)) return damaged();
  const uint8_t shape = byte_data(record)[offsetof(pudica_record_header, shape)];
  const pudica_record_layout layout = pudica_record_layout_of(shape);
  if (layout.size != record.size() || shape > PUDICA_SHAPE_P384) {
    return damaged();
  }
  const size_t half = (layout.private_offset - layout.public_offset) / 2;
  const std::string first = reversed(record.substr(layout.public_offset, half));
  const std::string second = reversed(record.substr(layout.public_offset + half, half));

  PublicKey key;
  if (shape >= PUDICA_SHAPE_P256) {
    key.bits = 8 * half;
    key.der = key_info(cat(kEcAlgorithm, shape == PUDICA_SHAPE_P256 ? kP256 : kP384),
                       cat("\x04", first, second));
    return key;
  }
  key.modulus = without_leading_zeros(first);
  key.exponent = without_leading_zeros(second);
  if (key.modulus.empty()) return damaged();
  key.bits = 8 * key.modulus.size() - std::countl_zero(byte_data(key.modulus)[0]);
  key.der = key_info(kRsaAlgorithm, sequence(integer(key.modulus) + integer(key.exponent)));
  return key;
}

std::string PublicKey::type() const { return cat(is_rsa() ? "rsa-" : "p", bits); }

std::string ecdsa_to_der(std::string_view r_and_s) {
  const size_t half = r_and_s.size() / 2;
  return sequence(integer(r_and_s.substr(0, half)) + integer(r_and_s.substr(half)));
}

}  // namespace pudica
