// Backups, written afresh as docs/design/store.md lays down, by the master key's holder or by a
// stranger.
#include <array>
#include <protozero/pbf_writer.hpp>
#include <set>

#include "memory_store.h"
#include "shared/base/cipher.h"

namespace pudica::fuzz {
namespace {

enum BackupSite : uint8_t {
  kFile,
  kHeader,
  kPreamble,
  kRow,
  kTaggedRow,
  kChunk,
  kTag,
  kSecret,
  kBackupSites
};

constexpr std::string_view kPassphrase = "passphrase";

struct BackupParts {
  std::string header;
  std::vector<std::string> rows;  // without their tags
};

const BackupParts& backup_parts() {
  static const BackupParts parts = [] {
    const FixtureStore& fixture = FixtureStore::get();
    auto header = must(unseal::OpenHeader::open(fixture.header.encode(), fixture.recovery_key));
    must(header.remove_slot("passphrase"));
    must(header.add_slot({"cheap", kPassphrase, unseal::Argon2Cost{1, 1}}));
    BackupParts made{header.encode()};
    must(restore_backup(fixture.backup, fixture.recovery_key, [&](auto rows) {
      for (const auto& row : rows) made.rows.emplace_back(store::without_tag(row.entry));
      return Result<>();
    }));
    made.rows.resize(6);
    return made;
  }();
  return parts;
}

std::string framed(std::string_view bytes) {
  return cat(bytes_of(static_cast<uint32_t>(bytes.size())), bytes);
}

struct WrittenBackup {
  std::string file;
  std::string tag;
  std::set<std::string> tagged_rows;
};

// A stranger has a one-time key of their own, and can only copy the tag of a true backup.
WrittenBackup write_backup(Spoiler& spoil, std::string_view copied_tag) {
  const store::Authenticator authenticator = FixtureStore::get().authenticator();
  const BackupParts& parts = backup_parts();
  const std::string one_time_key(kCipherKeySize, copied_tag.empty() ? 'h' : 's');
  std::string preamble;
  protozero::pbf_writer fields(preamble);
  fields.add_bytes(1, spoil(kHeader, parts.header));
  fields.add_bytes(2, must(x25519_public_key(one_time_key)));
  fields.add_int64(3, 1'700'000'000);
  fields.add_uint64(4, 1000);
  fields.add_uint64(5, parts.rows.size());
  WrittenBackup written{cat("PDKB", bytes_of(store::kFormat), framed(spoil(kPreamble, preamble)))};

  std::string digest = sha256(written.file);
  std::array<uint8_t, kCipherKeySize> shared{};
  std::array<uint8_t, kCipherKeySize> key{};
  require(x25519(one_time_key, store::decode_header(parts.header)->backup_public_key, shared),
          "the backup key is sound");
  must(hkdf(bytes_of(shared), digest, "pudica backup", key));
  uint64_t count = 0;
  const auto add_chunk = [&](const std::string& chunk) {
    const std::string box =
        must(gcm_encrypt({bytes_of(key), count++, digest}, spoil(kChunk, chunk)));
    digest = sha256(digest + box);
    written.file += framed(box);
  };

  for (const auto rows : {std::span(parts.rows).first(4), std::span(parts.rows).subspan(4)}) {
    std::string chunk;
    for (const std::string& row : rows) {
      const std::string tagged = must(authenticator.tag(store::Domain::kRow, spoil(kRow, row)));
      written.tagged_rows.insert(tagged);
      protozero::pbf_writer(chunk).add_bytes(1, spoil(kTaggedRow, tagged));
    }
    add_chunk(chunk);
  }
  written.tag = must(authenticator.tag(store::Domain::kBackup, digest)).substr(digest.size());
  std::string last;
  protozero::pbf_writer(last).add_bytes(
      2, spoil(kTag, copied_tag.empty() ? written.tag : std::string(copied_tag)));
  add_chunk(last);
  return written;
}

bool run_backup(Input input) {
  static const std::string true_tag = [] {
    Spoiler nothing(Input(""));
    return write_backup(nothing, "").tag;
  }();
  const uint8_t choice = input.next();
  const bool by_stranger = choice % 8 == 7;
  Spoiler spoil(input);
  const WrittenBackup written = write_backup(spoil, by_stranger ? true_tag : "");
  const std::string secret(choice == 1 ? kPassphrase : FixtureStore::get().recovery_key);

  const auto check_rows = [&](std::span<store::CheckedRow> rows) {
    for (const store::CheckedRow& row : rows) {
      require(written.tagged_rows.contains(row.entry), "a changed row is never accepted");
    }
    return Result<>();
  };
  if (!succeeded(restore_backup(spoil(kFile, written.file), spoil(kSecret, secret), check_rows))) {
    require(disk()[std::string(store::kHeadEntry)].empty(), "a failed restore makes no store");
    return false;
  }
  require(!by_stranger, "only the master key's holder can write a backup");
  require(!spoil.changed(kFile), "a changed backup is never accepted");
  require(!spoil.changed(kTag) || spoil.changed(kChunk), "a changed tag is never accepted");

  const Result<std::unique_ptr<store::Store>> opened = unseal_disk();
  const bool sound = succeeded(opened) && is_sound(**opened);
  require(sound || spoil.changed_any(), "a restored store verifies");
  return sound;
}

Seeds backup_seeds() {
  Seeds seeds{"\1"};
  Spoiler::add_seeds(seeds, std::string{0}, kBackupSites);
  return seeds;
}

}  // namespace

Target backup_target() { return {backup_seeds, run_backup}; }

}  // namespace pudica::fuzz
