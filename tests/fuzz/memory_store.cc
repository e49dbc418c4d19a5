#include "memory_store.h"

#include <argon2.h>
#include <fcntl.h>

#include "store/backends/etcd_backend.h"
#include "store/backends/open_backend.h"
#include "store/backup/recovery.h"

// A slot may ask for minutes of work, which is no fault and would stall the fuzzer.
extern "C" int real_argon2(argon2_context* context) __asm__("__real_argon2id_ctx");
extern "C" int cheap_argon2(argon2_context* context) __asm__("__wrap_argon2id_ctx");
int cheap_argon2(argon2_context* context) {
  const bool dear = uint64_t{context->m_cost} * context->t_cost > 2048;
  return dear ? ARGON2_MEMORY_TOO_MUCH : real_argon2(context);
}

namespace pudica::store {
namespace {

class MemoryBackend : public Backend {
 public:
  Result<std::vector<std::string>> read(std::span<const std::string> names) override {
    std::vector<std::string> values;
    for (const std::string& name : names) {
      values.push_back(disk_.contains(name) ? disk_.at(name) : "");
    }
    return values;
  }

  // Nothing writes while a snapshot is read.
  Result<std::unique_ptr<View>> snapshot() override { return std::make_unique<MemoryBackend>(); }

  Result<bool> commit(std::string_view head, const Writes& writes) override {
    if (disk_[std::string(kHeadEntry)] != head) return false;
    return stage(writes).ok();
  }

  Result<> stage(const Writes& writes) override {
    for (const auto& [name, value] : writes) {
      disk_.erase(name);
      if (value) disk_[name] = *value;
    }
    return {};
  }

  Result<> remove_range(std::string_view from, std::string_view to) override {
    std::erase_if(disk_,
                  [&](const auto& entry) { return from <= entry.first && entry.first < to; });
    return {};
  }

  [[nodiscard]] std::string location() const override { return "in memory"; }

 private:
  fuzz::Disk& disk_ = fuzz::disk();
};

class MemoryAnchor : public Anchor {
 public:
  Result<std::string> read() override { return fuzz::disk()[fuzz::kAnchorEntry]; }
  Result<> write(std::string_view record) override {
    fuzz::disk()[fuzz::kAnchorEntry] = record;
    return {};
  }
  [[nodiscard]] std::string kind() const override { return "file"; }
  [[nodiscard]] std::string location() const override { return "in memory"; }
};

}  // namespace

Result<std::unique_ptr<Backend>> open_backend(const Options& options) {
  if (!options.etcd.empty()) return open_etcd_backend(options);
  return std::make_unique<MemoryBackend>();
}

std::unique_ptr<Anchor> make_anchor(const Options& /*options*/) {
  return std::make_unique<MemoryAnchor>();
}

}  // namespace pudica::store

namespace pudica::fuzz {
namespace {

Result<store::BackupReader> open_backup(std::string_view file) {
  return store::BackupReader::open(must(open_file(file_with(file), O_RDONLY)), "under test");
}

}  // namespace

Disk& disk() {
  static Disk entries;
  return entries;
}

FixtureStore& FixtureStore::get() {
  static FixtureStore fixture = [] {
    std::string backup = must(read_file(FIXTURES "/format-1/backup", 1 << 20));
    std::string key = must(read_file(FIXTURES "/format-1/recovery-key", 1 << 10));
    auto opened =
        must(unseal::OpenHeader::open(must(open_backup(backup)).facts().header.bytes, key));
    auto macs = must(unseal::PlainHolder::of(opened.master_key()));
    return FixtureStore{std::move(backup), std::move(key), std::move(opened), std::move(macs)};
  }();
  return fixture;
}

Result<> restore_backup(std::string_view file, std::string_view secret,
                        const store::Reader::OnRows& on_rows, const store::Options& options) {
  disk().clear();
  store::BackupReader reader = PUDICA_TRY(open_backup(file));
  const std::string& stored_header = reader.facts().header.bytes;
  unseal::list_slots(stored_header);
  const auto header = PUDICA_TRY(unseal::OpenHeader::open(stored_header, secret));
  unseal::PlainHolder holder = PUDICA_TRY(unseal::PlainHolder::of(header.master_key()));
  const store::Authenticator authenticator(holder, header.store_id());
  const Secret key = PUDICA_TRY(header.backup_key());

  store::Recovery recovery = PUDICA_TRY(store::Recovery::open(options));
  return recovery.restore(reader.facts(), authenticator, [&](const store::Reader::OnRows& stage) {
    return reader.read(key.view(), authenticator, [&](std::span<store::CheckedRow> rows) {
      must(on_rows(rows));
      return stage(rows);
    });
  });
}

Result<std::unique_ptr<store::Store>> unseal_disk(const store::Options& options) {
  std::unique_ptr<store::Store> opened = PUDICA_TRY(store::Store::open(options));
  PUDICA_TRY(opened->unseal(FixtureStore::get().holder));
  return opened;
}

bool is_sound(store::Store& store) {
  const Result<store::Findings> found = store.verify([](uint64_t, uint64_t) { return Result<>(); });
  return succeeded(found) && found->bad_rows == 0 && found->problems.empty();
}

}  // namespace pudica::fuzz
