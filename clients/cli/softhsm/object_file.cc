#include "cli/softhsm/object_file.h"

#include "shared/base/text.h"

namespace pudica::cli::softhsm {
namespace {

constexpr size_t kNumberSize = 8;

uint64_t number_from(std::string_view big_endian) {
  uint64_t number = 0;
  for (const char byte : big_endian) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

std::optional<std::string_view> take_items(std::string_view& rest, uint64_t count, size_t size) {
  if (count > rest.size() / size) return std::nullopt;
  const std::string_view taken(rest.data(), count * size);
  rest.remove_prefix(taken.size());
  return taken;
}

std::optional<uint64_t> take_number(std::string_view& rest) {
  const std::optional<std::string_view> bytes = take_items(rest, 1, kNumberSize);
  return bytes ? std::optional(number_from(*bytes)) : std::nullopt;
}

Error missing_attribute() { return damaged_file("it lacks an attribute that SoftHSM2 writes"); }

}  // namespace

Error damaged_file(std::string_view flaw) {
  return {
      Category::kInvalidArgument, "BAD_TOKEN",
      cat("the file is damaged: ", flaw, "; stop what writes to the token, or get a whole copy")};
}

std::optional<std::string_view> ObjectFile::take_value(Kind kind, std::string_view& rest) {
  if (kind == Kind::kFlag) return take_items(rest, 1, 1);
  if (kind == Kind::kNumber) return take_items(rest, 1, kNumberSize);
  const std::optional<uint64_t> count = take_number(rest);
  if (!count) return std::nullopt;
  return take_items(rest, *count, kind == Kind::kMechanisms ? kNumberSize : 1);
}

Result<ObjectFile> ObjectFile::parse(std::string_view bytes) {
  if (!take_number(bytes)) return damaged_file("it is cut short");
  ObjectFile file;
  while (!bytes.empty()) {
    const std::optional<uint64_t> type = take_number(bytes);
    const std::optional<uint64_t> code = take_number(bytes);
    if (!type || !code) return damaged_file("it is cut short");
    const Kind kind{*code};
    if (kind < Kind::kFlag || kind > Kind::kMechanisms) {
      return damaged_file("an attribute is of no known kind");
    }
    const std::optional<std::string_view> value = take_value(kind, bytes);
    if (!value) return damaged_file("it is cut short");
    file.values_.insert_or_assign(*type, Value{kind, *value});
  }
  return file;
}

std::string_view ObjectFile::find(uint64_t type, Kind kind) const {
  const auto found = values_.find(type);
  return found != values_.end() && found->second.kind == kind ? found->second.bytes : "";
}

Result<bool> ObjectFile::flag(uint64_t type) const {
  const std::string_view value = find(type, Kind::kFlag);
  if (value.empty()) return missing_attribute();
  return value[0] != 0;
}

Result<uint64_t> ObjectFile::number(uint64_t type) const {
  const std::string_view value = find(type, Kind::kNumber);
  if (value.empty()) return missing_attribute();
  return number_from(value);
}

std::string_view ObjectFile::bytes(uint64_t type) const { return find(type, Kind::kBytes); }

bool ObjectFile::lists_mechanisms(uint64_t type) const {
  return !find(type, Kind::kMechanisms).empty();
}

}  // namespace pudica::cli::softhsm
