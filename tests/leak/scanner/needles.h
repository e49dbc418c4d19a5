// Finds fragments of known secrets in memory, at the speed of one table look-up a word.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

namespace pudica::leak {

using Bytes = std::span<const uint8_t>;

class Needles {
 public:
  // Gets the needle's name and the offset at which the match begins.
  using Found = std::function<void(const std::string& name, size_t offset)>;

  // Reads lines of "SIZE HEX NAME". With SIZE 16, any 16 bytes in a row of HEX are a fragment,
  // wherever they lie. With SIZE 8, each of its words is one, at any aligned address.
  explicit Needles(const std::string& path);

  // `memory` is taken to begin at an aligned address. Reports each longest match once.
  void search(Bytes memory, const Found& found) const;

 private:
  struct Needle {
    size_t begin, end;  // within bytes_
    size_t fragment_size;
    std::string name;
  };
  struct Match {
    const Needle* needle = nullptr;
    size_t begin = 0, end = 0;  // within the memory
  };

  void index(const Needle& needle);
  [[nodiscard]] Match extend(Bytes memory, size_t offset, size_t position) const;
  [[nodiscard]] Match match_at(Bytes memory, size_t offset) const;

  std::vector<uint8_t> bytes_;
  std::vector<Needle> needles_;
  // Any 16 bytes hold a whole aligned word, so a hash table of every 8 bytes of every needle finds
  // them all. An entry is a position in bytes_.
  std::vector<uint32_t> positions_;
  std::vector<uint8_t> tags_;  // more bits of the hash, or 0 where the entry is free
};

}  // namespace pudica::leak
