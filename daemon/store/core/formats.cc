#include "store/core/formats.h"

#include <array>
#include <cstring>

#include "pudica/v1/stored.pb.h"
#include "shared/base/text.h"

namespace pudica::store {
namespace {

namespace stored = v1::stored;

constexpr std::string_view kAnchorMagic{"PDKA\1\0\0\0", 8};

bool parse(google::protobuf::MessageLite& message, std::string_view bytes) {
  const google::protobuf::LogSilencer quiet;
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

}  // namespace

Result<> check_format(uint32_t format, std::string_view what) {
  if (format <= kFormat) return {};
  return Error{Category::kFailedPrecondition, "NEWER_FORMAT",
               cat(what, " has format ", format, ", and this version of Pudica reads up to ",
                   kFormat, "; upgrade Pudica")};
}

std::optional<Header> decode_header(std::string_view bytes) {
  stored::Header message;
  if (!parse(message, bytes) || message.store_id().size() != kIdentifierSize ||
      message.master().size() != sizeof(pudica_master_info)) {
    return std::nullopt;
  }
  Header header{.bytes = std::string(bytes),
                .store_id = message.store_id(),
                .revision = message.revision(),
                .import_key = message.import_key(),
                .import_public_key = message.import_public_key(),
                .backup_public_key = message.backup_public_key()};
  std::memcpy(&header.master, message.master().data(), sizeof header.master);
  return header;
}

std::string check_value_of(const Header& header) {
  return std::string(as_view(header.master.check, sizeof header.master.check));
}

uint64_t count_rows(const Head& head) {
  uint64_t rows = 0;
  for (const auto& [kind, count] : head.counts) rows += count;
  return rows;
}

std::string encode(const Head& head) {
  stored::Head message;
  message.set_format(head.format);
  message.set_store_id(head.store_id);
  message.set_generation(head.generation);
  message.set_previous_anchor(head.previous_anchor);
  message.set_header_digest(head.header_digest);
  message.set_root_page(head.root_page);
  message.set_page_space(head.page_space);
  message.set_row_space(head.row_space);
  message.set_previous_head(head.previous_head);
  for (const std::string& row : head.changed_rows) message.add_changed_rows(row);
  for (const auto& [kind, count] : head.counts) {
    (*message.mutable_counts())[static_cast<uint32_t>(kind)] = count;
  }
  for (const Event& event : head.events) {
    stored::Event& added = *message.add_events();
    added.set_action(event.action);
    added.set_uid(event.uid);
    added.set_detail(event.detail);
  }
  return message.SerializeAsString();
}

std::optional<Head> decode_head(std::string_view bytes) {
  stored::Head message;
  if (!parse(message, bytes) || message.format() == 0) return std::nullopt;
  Head head{.format = message.format(),
            .store_id = message.store_id(),
            .generation = message.generation(),
            .previous_anchor = message.previous_anchor(),
            .header_digest = message.header_digest(),
            .root_page = message.root_page(),
            .page_space = message.page_space(),
            .row_space = message.row_space(),
            .previous_head = message.previous_head(),
            .changed_rows = {message.changed_rows().begin(), message.changed_rows().end()}};
  for (const auto& [kind, count] : message.counts()) head.counts[static_cast<Kind>(kind)] = count;
  for (const stored::Event& event : message.events()) {
    head.events.push_back({event.action(), event.uid(), event.detail()});
  }
  return head;
}

std::string encode(const StoredRow& row) {
  stored::Row message;
  message.set_identifier(row.binding.identifier);
  message.set_version_count(row.binding.version.count);
  message.set_version_random(row.binding.version.random);
  message.set_kind(static_cast<uint32_t>(row.binding.kind));
  message.set_name(row.binding.name);
  message.set_value(row.contents.value);
  message.set_sealed(row.contents.sealed);
  return message.SerializeAsString();
}

std::optional<StoredRow> decode_row(std::string_view bytes) {
  stored::Row message;
  if (!parse(message, bytes) || message.identifier().size() != kIdentifierSize ||
      message.name().size() > kMaxNameSize) {
    return std::nullopt;
  }
  return StoredRow{{static_cast<Kind>(message.kind()),
                    message.name(),
                    message.identifier(),
                    {message.version_count(), message.version_random()}},
                   {std::move(*message.mutable_value()), std::move(*message.mutable_sealed())}};
}

std::string describe(Kind kind, std::string_view name) {
  static constexpr std::array kNames{
      "row",      "key", "label",        "row",         "quota", "setting",  "PKCS#11 ID",
      "deletion", "row", "PKCS#11 name", "certificate", "key",   "approval", "guarded key"};
  const auto number = static_cast<size_t>(kind);
  return cat(kNames.at(number < kNames.size() ? number : 0), " ", quote(name));
}

std::string encode(const AnchorRecord& record) {
  return cat(kAnchorMagic, record.store_id, encode_u64(record.generation), record.head_digest,
             random_bytes(16));
}

std::optional<AnchorRecord> decode_anchor(std::string_view bytes) {
  if (bytes.size() != kAnchorSize || !bytes.starts_with(kAnchorMagic)) return std::nullopt;
  return AnchorRecord{std::string(bytes.substr(8, 16)), decode_u64(bytes.substr(24)),
                      std::string(bytes.substr(32, 32))};
}

std::string page_entry(std::string_view space, std::string_view digest) {
  return cat("page/", space, "/", to_hex(digest));
}

std::string row_entry(std::string_view space, Kind kind, std::string_view name) {
  return cat("row/", space, "/", static_cast<int>(kind), "/", name);
}

std::string encode_u64(uint64_t number) { return std::string(as_view(&number, sizeof number)); }

uint64_t decode_u64(std::string_view bytes) {
  uint64_t number = 0;
  bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
  return number;
}

}  // namespace pudica::store
