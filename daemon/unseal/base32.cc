#include "unseal/base32.h"

#include "unseal/mask.h"

namespace pudica::unseal {
namespace {

constexpr std::string_view kAlphabet = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

uint32_t digit_at(std::span<const uint8_t> bytes, size_t place) {
  uint32_t value = 0;
  for (size_t bit = place * kDigitBits; bit < (place + 1) * kDigitBits; ++bit) {
    value = value << 1 | (bytes[bit / 8] >> (7 - bit % 8) & 1);
  }
  return value;
}

char letter_of(uint32_t value) {
  uint32_t letter = 0;
  for (uint32_t i = 0; i < kAlphabet.size(); ++i) letter |= kAlphabet[i] & mask_if_equal(value, i);
  return static_cast<char>(letter);
}

struct Digit {
  uint32_t value = 0;
  uint32_t found = 0;  // a mask
};

Digit digit_of(uint32_t letter) {
  letter ^= 0x20 & mask_if_within(letter, 'a', 'z');
  letter ^= ('O' ^ '0') & mask_if_equal(letter, 'O');
  letter ^= ('I' ^ '1') & mask_if_equal(letter, 'I');
  letter ^= ('L' ^ '1') & mask_if_equal(letter, 'L');
  Digit digit;
  for (uint32_t i = 0; i < kAlphabet.size(); ++i) {
    const uint32_t is_it = mask_if_equal(letter, kAlphabet[i]);
    digit.value |= i & is_it;
    digit.found |= is_it;
  }
  return digit;
}

}  // namespace

void flip_digit(std::span<uint8_t> bytes, size_t place, uint32_t value) {
  for (size_t i = 0; i < kDigitBits; ++i) {
    const size_t bit = place * kDigitBits + i;
    bytes[bit / 8] ^= (value >> (kDigitBits - 1 - i) & 1) << (7 - bit % 8);
  }
}

void write_base32(std::span<const uint8_t> bytes, size_t digits, Secret& text) {
  for (size_t place = 0; place < digits; ++place) {
    if (place > 0 && place % kDigitsInGroup == 0) text.append('-');
    text.append(letter_of(digit_at(bytes, place)));
  }
}

Base32Counts read_base32(std::string_view text, size_t digits, std::span<uint8_t> bytes) {
  Base32Counts counts;
  for (const char character : text) {
    const uint32_t letter = static_cast<uint8_t>(character);
    const Digit digit = digit_of(letter);
    const uint32_t separates = mask_if_equal(letter, '-') | ~mask_if_within(letter, '!', 0x7f);
    // Every place is touched, since the count so far comes from the text.
    for (size_t place = 0; place < digits; ++place) {
      flip_digit(bytes, place, digit.value & mask_if_equal(counts.digits, place));
    }
    counts.digits += digit.found & 1;
    counts.strays += ~(digit.found | separates) & 1;
  }
  return counts;
}

}  // namespace pudica::unseal
