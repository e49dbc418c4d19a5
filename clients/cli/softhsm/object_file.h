// One file of a SoftHSM2 token: a generation count, then attributes. Each attribute is its PKCS#11
// type, the kind of its value, and the value. Numbers and lengths take 8 bytes, big-endian.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string_view>

#include "shared/base/result.h"

namespace pudica::cli::softhsm {

Error damaged_file(std::string_view flaw);

// It points into the bytes that it was parsed from, which may hold a key in the clear.
class ObjectFile {
 public:
  static Result<ObjectFile> parse(std::string_view bytes);

  // Each fails if the attribute is missing or of another kind.
  [[nodiscard]] Result<bool> flag(uint64_t type) const;
  [[nodiscard]] Result<uint64_t> number(uint64_t type) const;

  // Empty if it is missing, as SoftHSM takes it.
  [[nodiscard]] std::string_view bytes(uint64_t type) const;
  [[nodiscard]] bool lists_mechanisms(uint64_t type) const;

 private:
  enum class Kind : uint64_t { kFlag = 1, kNumber, kBytes, kTemplate, kMechanisms };
  struct Value {
    Kind kind;
    std::string_view bytes;
  };

  static std::optional<std::string_view> take_value(Kind kind, std::string_view& rest);
  [[nodiscard]] std::string_view find(uint64_t type, Kind kind) const;

  std::map<uint64_t, Value> values_;
};

}  // namespace pudica::cli::softhsm
