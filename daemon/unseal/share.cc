#include "unseal/share.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <optional>

#include "shared/base/text.h"
#include "unseal/base32.h"
#include "unseal/mask.h"

namespace pudica::unseal {
namespace {

constexpr std::string_view kShareMark = "pudica:";
constexpr size_t kLabelColons = 4;
// The digits hold the value and 44 bits of checksum.
constexpr size_t kShareDigits = 60;
constexpr size_t kChecksumSize = 6;

bool is_spacing(char letter) {
  return mask_if_within(static_cast<uint8_t>(letter), '!', 0x7f) == 0;
}

// A line's start, up to its last colon. With a colon missing, that runs into the secret.
struct Label {
  explicit Label(std::string_view line) : rest(line) {
    for (; !rest.empty() && colons < kLabelColons; rest.remove_prefix(1)) {
      const uint32_t letter = static_cast<uint8_t>(rest.front());
      if (is_spacing(rest.front())) continue;
      text.append(static_cast<char>(letter | (0x20 & mask_if_within(letter, 'A', 'Z'))));
      if (letter == ':') ++colons;
    }
  }

  Secret text;  // in lower case, without spaces
  size_t colons = 0;
  std::string_view rest;
};

// label | value | checksum, where the checksum is the start of the SHA-256 of what is before it.
class CheckedBytes {
 public:
  explicit CheckedBytes(const Label& label) : bytes_(Secret::copy_of(label.text.view())) {
    bytes_.resize(bytes_.size() + kShareSize + kChecksumSize);
  }

  // What the digits stand for.
  std::span<uint8_t> body() { return bytes_.span().last(kShareSize + kChecksumSize); }

  void set_checksum() { std::copy_n(checksum().data(), kChecksumSize, &body()[kShareSize]); }

  bool is_sound() {
    return CRYPTO_memcmp(checksum().data(), &body()[kShareSize], kChecksumSize) == 0;
  }

  // The place of the one digit whose change would make it sound. That says nothing of the value.
  std::optional<size_t> wrong_digit() {
    std::optional<size_t> found;
    for (size_t place = 0; place < kShareDigits; ++place) {
      for (uint32_t change = 1; change < 1U << kDigitBits; ++change) {
        flip_digit(body(), place, change);
        if (is_sound()) found = place;
        flip_digit(body(), place, change);
      }
    }
    return found;
  }

 private:
  const Secret& checksum() {
    SHA256(bytes_.data(), bytes_.size() - kChecksumSize, digest_.data());
    digest_.data()[kChecksumSize - 1] &= 0xf0;
    return digest_;
  }

  Secret bytes_;
  Secret digest_{SHA256_DIGEST_LENGTH};
};

Error mistyped(std::string_view how) {
  return {Category::kUnauthenticated, "SHARE_MISTYPED", cat("the share is mistyped: ", how)};
}

Result<> read_digits(std::string_view text, CheckedBytes& bytes) {
  const Base32Counts counts = read_base32(text, kShareDigits, bytes.body());
  if (counts.strays > 0) {
    return mistyped("after its last colon it may have only digits, hyphens and letters but U");
  }
  if (counts.digits != kShareDigits) {
    return mistyped(cat("after its last colon it has ", counts.digits, " letters and digits, not ",
                        kShareDigits, "; compare it with the original"));
  }
  if (bytes.is_sound()) return {};
  if (const std::optional<size_t> place = bytes.wrong_digit()) {
    return mistyped(cat("check group ", *place / kDigitsInGroup + 1, " after its last colon"));
  }
  return mistyped("its checksum is wrong; compare the whole line with the original");
}

}  // namespace

std::string short_store_name(std::string_view store_id) { return to_hex(store_id.substr(0, 4)); }

std::string describe_share(const Share& share) {
  return cat("share ", share.number, " of slot ", quote(share.slot));
}

Secret format_share(const Share& share) {
  Secret line =
      Secret::copy_of(cat(kShareMark, share.store, ":", share.slot, ":", share.number, ":"));
  CheckedBytes bytes{Label(line.view())};
  std::copy_n(share.value.data(), kShareSize, bytes.body().data());
  bytes.set_checksum();
  write_base32(bytes.body(), kShareDigits, line);
  return line;
}

Result<Share> parse_share(std::string_view line) {
  if (line.size() > kLongestShareLine) return mistyped("it is far too long; give one to a line");
  const Label label(line);
  if (label.colons != kLabelColons || !label.text.view().starts_with(kShareMark)) {
    return mistyped("it must start with pudica:STORE:SLOT:NUMBER:, colons and all");
  }
  CheckedBytes bytes(label);
  PUDICA_TRY(read_digits(label.rest, bytes));

  // The checksum shows that the label is no more than a label.
  const std::vector<std::string> fields = split(label.text.view(), ':');
  const uint64_t number = parse_number(fields.at(3)).value_or(0);
  if (number == 0 || number > kMaxShares) return mistyped("no share has that number");
  return Share{fields.at(1), fields.at(2), static_cast<uint32_t>(number),
               Secret::copy_of(as_view(bytes.body().data(), kShareSize))};
}

bool looks_like_share(std::string_view line) {
  return Label(line).text.view().starts_with(kShareMark) && line.size() > kShareDigits;
}

std::vector<std::string_view> share_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const auto ends_line = [](char letter) { return letter == '\n' || letter == '\r'; };
    const std::string_view line(text.begin(), std::ranges::find_if(text, ends_line));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const auto* first = std::ranges::find_if_not(line, is_spacing);
    if (first != line.end() && *first != '#') lines.push_back(line);
  }
  return lines;
}

}  // namespace pudica::unseal
