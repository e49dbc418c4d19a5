// A store's backend and anchor in memory. They take the place of SQLite and the file at link time.
#pragma once

#include <map>

#include "fuzz.h"
#include "store/backup/backup.h"
#include "unseal/open_header.h"
#include "unseal/plain_holder.h"

namespace pudica::fuzz {

// The backend's entries, and the anchor under kAnchorEntry.
using Disk = std::map<std::string, std::string>;
inline constexpr const char* kAnchorEntry = "anchor";

Disk& disk();

// The store of tests/fixtures, opened with its recovery key.
struct FixtureStore {
  std::string backup;
  std::string recovery_key;
  unseal::OpenHeader header;
  unseal::PlainHolder holder;

  static FixtureStore& get();
  store::Authenticator authenticator() { return {holder, header.store_id()}; }
};

// Restores the file to disk() as `pudica restore` does, and shows `on_rows` what it takes.
Result<> restore_backup(std::string_view file, std::string_view secret,
                        const store::Reader::OnRows& on_rows, const store::Options& options = {});

// Opens and unseals what is on disk().
Result<std::unique_ptr<store::Store>> unseal_disk(const store::Options& options = {
                                                      .cached_pages = 4});

// Whether `pudica store verify` would find nothing.
bool is_sound(store::Store& store);

}  // namespace pudica::fuzz
