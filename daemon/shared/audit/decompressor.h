// Unpacks the files of an archived log: *.gz, *.xz and *.zst.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>

namespace pudica::audit {

// `name` less the ending of a compressed file, if it has one.
std::string_view uncompressed_name(std::string_view name);

// It takes streams that were joined end to end, and needs about 128 MiB at most.
class Decompressor {
 public:
  // Null if the name is not a compressed file's.
  static std::unique_ptr<Decompressor> for_name(std::string_view name);

  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  // Takes from the start of `input`, and returns how much it wrote, or nothing for bad input.
  // `input` is empty only once the file has ended.
  virtual std::optional<size_t> unpack(std::string_view& input, std::span<char> output) = 0;

  // Whether the input so far ends where a stream does.
  [[nodiscard]] bool whole() const { return whole_; }

 protected:
  bool whole_ = false;
};

}  // namespace pudica::audit
