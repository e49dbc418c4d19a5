#include "shared/key_files/pem.h"

#include <algorithm>

namespace pudica {
namespace {

constexpr std::string_view kBegin = "-----BEGIN ";
constexpr std::string_view kEnd = "-----END ";
constexpr std::string_view kDashes = "-----";

// All ones if low <= byte <= high. Neither a branch nor a table depends on a key's characters.
int mask_if_within(int byte, int low, int high) { return ~((byte - low) | (high - byte)) >> 31; }

// -1 for what is no base64 digit.
int base64_value(int byte) {
  return -1 + (mask_if_within(byte, 'A', 'Z') & (byte - 'A' + 1)) +
         (mask_if_within(byte, 'a', 'z') & (byte - 'a' + 27)) +
         (mask_if_within(byte, '0', '9') & (byte - '0' + 53)) +
         (mask_if_within(byte, '+', '+') & 63) + (mask_if_within(byte, '/', '/') & 64);
}

// Bytes from 0x80 up are no-break spaces and the like.
bool is_filler(uint8_t byte) {
  return byte <= ' ' || byte >= 0x80 || byte == '=' || byte == '"' || byte == '>' || byte == '\\';
}

// Takes "Proc-Type: 4,ENCRYPTED" and "DEK-Info: ..." off the front of the block's body.
void take_headers(PemBlock& block) {
  constexpr std::string_view kName = "DEK-Info:";
  std::string_view& body = block.base64;
  const size_t at = body.find(kName);
  if (at == std::string_view::npos) return;
  body.remove_prefix(std::min(body.find_first_not_of(' ', at + kName.size()), body.size()));
  block.dek_info = body.substr(0, body.find_first_of(" \t\r\n\\\xc2"));
  body.remove_prefix(block.dek_info.size());
}

}  // namespace

std::vector<PemBlock> find_pem_blocks(std::string_view text) {
  std::vector<PemBlock> blocks;
  for (size_t at = text.find(kBegin); at != std::string_view::npos; at = text.find(kBegin)) {
    text.remove_prefix(at + kBegin.size());
    const std::string_view whole = text.substr(0, text.find(kBegin));
    const size_t label_size = whole.find(kDashes);
    if (label_size == std::string_view::npos) continue;
    const std::string_view rest = whole.substr(label_size + kDashes.size());
    const size_t end = rest.find(kEnd);
    PemBlock block{.label = whole.substr(0, label_size),
                   .base64 = rest.substr(0, end),
                   .complete = end != std::string_view::npos};
    take_headers(block);
    blocks.push_back(block);
  }
  return blocks;
}

std::optional<Secret> decode_base64(std::string_view text) {
  Secret bytes;
  uint32_t bits = 0;
  int bit_count = 0;
  bool escaped = false;
  for (const char character : text) {
    const auto byte = static_cast<uint8_t>(character);
    const bool line_end = escaped && (byte == 'n' || byte == 'r');
    escaped = byte == '\\';
    if (line_end) continue;
    const int value = base64_value(byte);
    if (value < 0) {
      if (is_filler(byte)) continue;
      return std::nullopt;
    }
    bits = bits << 6 | value;
    bit_count += 6;
    if (bit_count >= 8) {
      bit_count -= 8;
      bytes.append(static_cast<char>(bits >> bit_count));
    }
  }
  if (bytes.empty()) return std::nullopt;
  return bytes;
}

}  // namespace pudica
