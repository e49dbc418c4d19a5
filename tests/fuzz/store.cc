// The store on disk: its head, header, anchor, pages and rows. Each entry is a site for edits.
#include "keys/key_row.h"
#include "memory_store.h"

namespace pudica::fuzz {
namespace {

using store::Kind;

struct History {
  Disk newest;  // with the entries that were removed on the way
  std::vector<std::string> older_values;
  std::map<store::RowName, std::optional<store::Contents>> rows;
};

// The fixture, after one row was changed and one removed.
const History& history() {
  static const History made = [] {
    History result;
    const FixtureStore& fixture = FixtureStore::get();
    must(restore_backup(fixture.backup, fixture.recovery_key, [&](auto rows) {
      for (const auto& row : rows) result.rows[{row.binding.kind, row.binding.name}] = row.contents;
      return Result<>();
    }));
    Disk before = disk();
    auto& [changed, contents] = *result.rows.begin();
    auto& [removed, nothing] = *result.rows.rbegin();
    contents->value += "\x18\x01";  // The key is now disabled.
    nothing.reset();
    const std::vector<store::Change> changes = {{changed.first, changed.second, {}, contents},
                                                {removed.first, removed.second}};
    must(must(unseal_disk())->commit(changes));

    // Whoever can put the anchor back as well can roll the store back.
    before.erase(kAnchorEntry);
    for (const auto& [name, value] : before) result.older_values.push_back(value);
    result.newest = disk();
    result.newest.merge(before);
    return result;
  }();
  return made;
}

// Writes an entry as the master key's holder could: with a new tag, or under its new digest, and
// so with all that leads to it.
// NOLINTNEXTLINE(misc-no-recursion): from a page up to the anchor
void forge(const std::string& name, std::string value, int levels = 4) {
  const store::Authenticator authenticator = FixtureStore::get().authenticator();
  const auto tag = [&](store::Domain domain, std::string_view tagged) {
    return must(authenticator.tag(domain, std::string(store::without_tag(tagged))));
  };
  if (name == store::kHeadEntry) value = tag(store::Domain::kHead, value);
  if (name.starts_with("row/")) value = tag(store::Domain::kRow, value);
  if (name == kAnchorEntry && value.size() > PUDICA_TAG_SIZE) {
    const size_t tagged_size = value.size() - PUDICA_TAG_SIZE;
    value = tag(store::Domain::kAnchor, value.substr(0, tagged_size)) + value.substr(tagged_size);
  }
  const std::string old_digest = sha256(disk()[name]);
  const std::string digest = sha256(value);
  if (digest == old_digest) return;
  const bool is_page = name.starts_with("page/");
  disk()[is_page ? name.substr(0, name.rfind('/') + 1) + to_hex(digest) : name] = value;
  if (is_page) disk().erase(name);
  if (levels == 1) return;

  for (const auto& [other, bytes] : Disk(disk())) {
    const size_t at = bytes.find(old_digest);
    if (at != std::string::npos && disk().contains(other)) {
      forge(other, std::string(bytes).replace(at, digest.size(), digest), levels - 1);
    }
  }
}

void check_row(Kind kind, const std::string& name, const std::optional<store::Row>& row) {
  const auto known = history().rows.find({kind, name});
  const bool exists = known != history().rows.end() && known->second;
  require(row.has_value() == exists, "no row appears or vanishes");
  require(!row || row->damaged ||
              (row->contents.value == known->second->value &&
               row->contents.sealed == known->second->sealed),
          "a row that is read is the newest that was written");
}

// Returns whether all of it could be read.
bool read_everything(store::Store& store, bool is_forged) {
  bool whole = true;
  for (const auto& [row_name, contents] : history().rows) {
    const auto& [kind, name] = row_name;
    const Result<std::optional<store::Row>> row = store.get(kind, name);
    whole = succeeded(row) && whole;
    if (row.ok() && !is_forged) check_row(kind, name, *row);
    if (row.ok() && *row && kind == Kind::kKey) succeeded(keys::key_of_row(**row));
  }
  const Result<std::vector<store::Row>> labels = store.list(Kind::kLabel, "", 100);
  if (!succeeded(labels)) return false;
  for (const store::Row& row : *labels) {
    if (!is_forged) check_row(Kind::kLabel, row.name, row);
  }
  return whole;
}

bool run_store(Input input) {
  const History& past = history();
  const bool is_forged = input.next() % 2 == 1;
  // Two entries may be given values that the store once held.
  const auto swaps = input.next<std::array<std::array<uint8_t, 2>, 2>>();
  Spoiler spoil(input);
  disk() = past.newest;
  size_t site = 0;
  for (const auto& [name, original] : past.newest) {
    std::string value = disk()[name];
    for (const auto& [where, which] : swaps) {
      if (where == site + 1) value = past.older_values[which % past.older_values.size()];
    }
    value = spoil(site++, value);
    if (is_forged && value != disk()[name]) forge(name, value);
    if (!is_forged) disk()[name] = value;
  }

  const Result<std::unique_ptr<store::Store>> opened = unseal_disk();
  if (!succeeded(opened)) return false;
  store::Store& store = **opened;
  const bool whole = read_everything(store, is_forged);
  const bool verified = is_sound(store);
  const store::Change change{Kind::kLabel, "new", {}, store::Contents{"value"}};
  const bool committed = succeeded(store.commit({&change, 1}));
  if (!is_forged) {
    require(store.header().bytes == past.newest.at("header"), "a changed header is never accepted");
    require(whole || !verified, "verification finds all damage");
    require(!committed || must(store.get(Kind::kLabel, "new"))->contents.value == "value",
            "a commit holds");
  }
  return verified && committed;
}

Seeds store_seeds() {
  Seeds seeds;
  for (const char is_forged : {0, 1}) {
    Spoiler::add_seeds(seeds, std::string{is_forged, 0, 0, 0, 0}, history().newest.size());
  }
  return seeds;
}

}  // namespace

Target store_target() { return {store_seeds, run_store}; }

}  // namespace pudica::fuzz
