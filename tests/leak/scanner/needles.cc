#include "leak/scanner/needles.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <fstream>
#include <limits>
#include <stdexcept>

#include "leak/scanner/hex.h"

namespace pudica::leak {
namespace {

constexpr size_t kWord = 8;

uint64_t word_at(const uint8_t* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

uint64_t hash(uint64_t word) {
  word *= 0x9e3779b97f4a7c15;
  return (word ^ (word >> 32)) * 0xd6e8feb86659fd93;
}

size_t slot_of(uint64_t hashed, size_t slots) { return (hashed >> 32) & (slots - 1); }
uint8_t tag_of(uint64_t hashed) { return static_cast<uint8_t>(hashed >> 24) | 1; }

// Padding matches any cleared memory, so a fragment has to be mostly something else.
bool is_fragment(Bytes match, size_t fragment_size) {
  const size_t zeros = std::ranges::count(match, 0);
  return match.size() >= fragment_size && match.size() - zeros >= fragment_size * 3 / 4;
}

}  // namespace

Needles::Needles(const std::string& path) {
  std::ifstream file(path);
  Needle needle{};
  for (std::string hex; file >> needle.fragment_size >> hex >> std::ws;) {
    std::getline(file, needle.name);
    const std::vector<uint8_t> bytes = from_hex(hex);
    if (bytes.size() < needle.fragment_size || needle.fragment_size < kWord) {
      throw std::runtime_error("the needle \"" + needle.name + "\" is shorter than a fragment");
    }
    needle.begin = bytes_.size();
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
    needle.end = bytes_.size();
    needles_.push_back(needle);
  }
  if (!file.eof() || needles_.empty() || bytes_.size() > std::numeric_limits<int32_t>::max()) {
    throw std::runtime_error(path + " is not a list of needles");
  }
  positions_.resize(std::bit_ceil(std::max<size_t>(bytes_.size() * 5 / 4, 1 << 16)));
  tags_.resize(positions_.size());
  for (const Needle& each : needles_) index(each);
}

void Needles::index(const Needle& needle) {
  const size_t stride = needle.fragment_size == kWord ? kWord : 1;
  for (size_t position = needle.begin; position + kWord <= needle.end; position += stride) {
    const uint64_t word = word_at(&bytes_[position]);
    if (word == 0) continue;
    const uint64_t hashed = hash(word);
    size_t slot = slot_of(hashed, tags_.size());
    while (tags_[slot] != 0) slot = (slot + 1) & (tags_.size() - 1);
    tags_[slot] = tag_of(hashed);
    positions_[slot] = static_cast<uint32_t>(position);
  }
}

Needles::Match Needles::extend(Bytes memory, size_t offset, size_t position) const {
  const Needle& needle = *std::ranges::upper_bound(needles_, position, {}, &Needle::end);
  size_t before = 0;
  size_t after = kWord;
  if (needle.fragment_size > kWord) {
    const size_t most_before = std::min(offset, position - needle.begin);
    const size_t most_after = std::min(memory.size() - offset, needle.end - position);
    while (before < most_before && memory[offset - before - 1] == bytes_[position - before - 1]) {
      ++before;
    }
    while (after < most_after && memory[offset + after] == bytes_[position + after]) ++after;
  }
  if (!is_fragment(memory.subspan(offset - before, before + after), needle.fragment_size))
    return {};
  return {&needle, offset - before, offset + after};
}

Needles::Match Needles::match_at(Bytes memory, size_t offset) const {
  const uint64_t word = word_at(&memory[offset]);
  const uint64_t hashed = hash(word);
  Match longest;
  for (size_t slot = slot_of(hashed, tags_.size()); tags_[slot] != 0;
       slot = (slot + 1) & (tags_.size() - 1)) {
    if (tags_[slot] != tag_of(hashed) || word_at(&bytes_[positions_[slot]]) != word) continue;
    const Match match = extend(memory, offset, positions_[slot]);
    if (match.end - match.begin > longest.end - longest.begin) longest = match;
  }
  return longest;
}

void Needles::search(Bytes memory, const Found& found) const {
  for (size_t offset = 0; offset + kWord <= memory.size(); offset += kWord) {
    if (word_at(&memory[offset]) == 0) continue;
    const Match match = match_at(memory, offset);
    if (match.needle == nullptr) continue;
    found(match.needle->name, match.begin);
    offset = (match.end / kWord * kWord) - kWord;
  }
}

}  // namespace pudica::leak
