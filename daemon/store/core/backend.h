// Where a store's entries are kept. A backend is not trusted: whatever it returns is verified.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"

namespace pudica::store {

// The entry that every commit compares and replaces.
inline constexpr std::string_view kHeadEntry = "head";

// By name. nullopt removes the entry.
using Writes = std::map<std::string, std::optional<std::string>>;

// Entries are byte strings with byte strings for names. One thread uses a view at a time.
class View {
 public:
  virtual ~View() = default;

  // A value for each name; an empty one where the entry is missing or beyond reading.
  virtual Result<std::vector<std::string>> read(std::span<const std::string> names) = 0;

  Result<std::string> read_one(const std::string& name) {
    return std::move(PUDICA_TRY(read({&name, 1})).at(0));
  }
};

// What a commit may use up. The reserve is for changes that take protection up.
enum class Room : uint8_t { kFree, kReserve };

// Of the file system that holds a store. Both are 0 if that is not this host's.
struct DiskSpace {
  uint64_t free = 0;
  uint64_t capacity = 0;
};

class SharedBackend;

class Backend : public View {
 public:
  // Null unless other daemons write to it too.
  virtual SharedBackend* shared() { return nullptr; }

  // The entries as they are now, whatever is written later. Another thread may use it meanwhile.
  virtual Result<std::unique_ptr<View>> snapshot() = 0;

  // Makes all of the writes, durably, or none. False, and none, unless kHeadEntry holds `head`.
  // After an error either may have happened.
  virtual Result<bool> commit(std::string_view head, const Writes& writes) = 0;

  // Fails if it can tell cheaply that a commit of these writes would. It changes nothing.
  virtual Result<> rehearse(const Writes& /*writes*/) { return {}; }

  // Writes any number of entries to which no head leads yet, so not necessarily all at once.
  virtual Result<> stage(const Writes& writes) = 0;

  // Removes the entries with from <= name < to.
  virtual Result<> remove_range(std::string_view from, std::string_view to) = 0;

  // Overwrites what removed entries have left behind, as far as the backend can.
  virtual void scrub() {}

  // For the commits that follow.
  virtual void allow(Room /*room*/) {}

  // Safe to call from any thread.
  [[nodiscard]] virtual DiskSpace disk_space() const { return {}; }

  // For messages.
  [[nodiscard]] virtual std::string location() const = 0;
};

}  // namespace pudica::store
