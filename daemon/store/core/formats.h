// The messages of stored.proto, and the anchor, as plain values. See docs/design/store.md.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/record.h"
#include "shared/base/result.h"
#include "store/core/row.h"

namespace pudica::store {

// Of the database, the head, the anchor and backups alike.
inline constexpr uint32_t kFormat = 1;
inline constexpr size_t kIdentifierSize = 16;
inline constexpr size_t kAnchorSize = 112;

// Refuses a newer format. `what` names the thing that has it.
Result<> check_format(uint32_t format, std::string_view what);

// What the store needs of a header. The slots are for unseal/ to read.
struct Header {
  std::string bytes;
  std::string store_id;
  uint64_t revision = 0;
  pudica_master_info master{};
  std::string import_key;
  std::string import_public_key;
  std::string backup_public_key;
};

std::optional<Header> decode_header(std::string_view bytes);

// Names the header's master key. Unlike the epoch, no holder of another key can take it.
std::string check_value_of(const Header& header);

struct Event {
  std::string action;
  uint32_t uid = 0;
  std::string detail;
};

struct Head {
  uint32_t format = kFormat;
  std::string store_id;
  uint64_t generation = 0;
  std::string previous_anchor;
  std::string header_digest;
  std::string root_page;
  std::string page_space;
  std::string row_space;
  std::map<Kind, uint64_t> counts;
  std::vector<Event> events;
  std::string previous_head;
  std::vector<std::string> changed_rows;
};

uint64_t count_rows(const Head& head);
std::string encode(const Head& head);
std::optional<Head> decode_head(std::string_view bytes);

// What the tree holds for a row.
struct Binding {
  Kind kind = Kind::kKey;
  std::string name;
  std::string identifier;
  Version version;

  bool operator==(const Binding&) const = default;
};

struct StoredRow {
  Binding binding;
  Contents contents;
};

std::string encode(const StoredRow& row);
std::optional<StoredRow> decode_row(std::string_view bytes);

// "key 'web'", for messages.
std::string describe(Kind kind, std::string_view name);

// Generation 0 reserves the place for a store that is being made.
struct AnchorRecord {
  std::string store_id;
  uint64_t generation = 0;
  std::string head_digest;
};

// Adds a random part, so that no two anchors are the same. The caller adds the tag, and the
// check value after it.
std::string encode(const AnchorRecord& record);
std::optional<AnchorRecord> decode_anchor(std::string_view bytes);

// The backend's entries. A space is a random name under which a whole set of pages or rows lies.
inline constexpr std::string_view kHeaderEntry = "header";
inline constexpr std::string_view kHandoverEntry = "handover";
std::string page_entry(std::string_view space, std::string_view digest);
std::string row_entry(std::string_view space, Kind kind, std::string_view name);

// Little-endian.
std::string encode_u64(uint64_t number);
uint64_t decode_u64(std::string_view bytes);

}  // namespace pudica::store
