#include "unit/store/rig.h"

#include <sys/mman.h>
#include <unistd.h>

#include "etcd/v3.pb.h"
#include "shared/base/cpus.h"
#include "shared/base/file.h"
#include "signer/backend.h"
#include "store/backends/etcd_client.h"
#include "store/backup/recovery.h"
#include "unseal/handover.h"
#include "unseal/plain_holder.h"

namespace pudica::store::test {
namespace {

namespace fs = std::filesystem;
using unseal::OpenHeader;

std::vector<int> one_cpu() { return {allowed_cpus().back()}; }

Epochs make_epochs() {
  const unseal::NewSlot slot{"passphrase", "secret", unseal::Argon2Cost{1, 1}};
  OpenHeader first = must(OpenHeader::create({&slot, 1}));
  OpenHeader second = must(OpenHeader::open(first.encode(), "secret"));
  Epochs epochs{std::move(first), std::move(second)};
  epochs.next_master = must(epochs.second.rotate());
  unseal::PlainHolder holder = must(unseal::PlainHolder::of(epochs.first.master_key()));
  epochs.tagged_second = must(
      Authenticator(holder, epochs.first.store_id()).tag(Domain::kHeader, epochs.second.encode()));
  // The crash tests need the keys in their children.
  for (const OpenHeader* header : {&epochs.first, &epochs.second}) {
    madvise(const_cast<char*>(header->master_key().data()), 1, MADV_KEEPONFORK);
  }
  return epochs;
}

// These tests commit thousands of times, and no power fails in them.
fs::path fast_folder() {
  return access("/dev/shm", W_OK) == 0 ? "/dev/shm" : fs::temp_directory_path();
}

}  // namespace

const Epochs& Epochs::get() {
  static const Epochs epochs = make_epochs();
  return epochs;
}

Engine::Engine(const OpenHeader& header)
    : helper_(must(pudica::open_backend(pudica::Backend::kUser, {.cpus = one_cpu()}, {}))),
      signer_(*helper_, one_cpu(), std::chrono::minutes(1)) {
  must(unseal::lend_key_page(header.master_key(), [&](const Fd& page) {
    return helper_->load(page.get(), header.store_id(), decode_header(header.encode())->master);
  }));
}

Site::Site() : folder_(fast_folder() / cat("pudica-", to_hex(random_bytes(8)))) {
  fs::create_directory(folder_);
}

std::string etcd_under_test() {
  const char* member = std::getenv("PUDICA_TEST_ETCD");
  return member != nullptr ? member : "";
}

Options Site::options() const {
  const std::string member = etcd_under_test();
  return {.path = folder_ / "keys.db",
          .etcd = member.empty() ? "" : cat("etcd://", member, etcd_prefix())};
}

Result<std::unique_ptr<Store>> Site::unseal(Engine& engine) const {
  std::unique_ptr<Store> store = PUDICA_TRY(Store::open(options()));
  PUDICA_TRY(
      store->summary().initialized
          ? store->unseal(engine.holder())
          : store->initialize(*decode_header(Epochs::get().first.encode()), engine.holder()));
  return store;
}

std::string Site::read(const std::string& entry) const {
  return must(must(open_backend(options()))->read_one(entry));
}

void Site::write(const Writes& writes) const { must(must(open_backend(options()))->stage(writes)); }

Head Site::head() const { return decode_head(without_tag(read("head"))).value(); }

std::string Site::row_entry(Kind kind, std::string_view name) const {
  return store::row_entry(head().row_space, kind, name);
}

Writes Site::etcd_entries() const {
  const std::string prefix = etcd_prefix();
  etcdserverpb::RangeRequest all;
  all.set_key(prefix);
  all.set_range_end(prefix + "\xff");
  const auto response = must(must(EtcdClient::create({}, {etcd_under_test()}, ""))->read(all));
  Writes entries;
  for (const auto& entry : response.kvs())
    entries[entry.key().substr(prefix.size())] = entry.value();
  return entries;
}

std::string Site::contents() const {
  std::string bytes;
  if (on_etcd()) {
    for (const auto& [name, value] : etcd_entries()) bytes += name + value.value_or("");
    return bytes;
  }
  for (const char* file : {"keys.db", "keys.db-wal"}) {
    if (fs::exists(folder_ / file)) bytes += must(read_file(folder_ / file, 1 << 30));
  }
  return bytes;
}

void Site::copy_from(const Site& other) const {
  fs::remove_all(folder_);
  fs::copy(other.folder_, folder_);
  if (on_etcd()) copy_database_from(other);
}

void Site::copy_database_from(const Site& other) const {
  if (!on_etcd()) {
    fs::copy_file(other.options().path, options().path, fs::copy_options::overwrite_existing);
    return;
  }
  const Writes copies = other.etcd_entries();
  must(must(open_backend(options()))->remove_range("", "\xff"));
  write(copies);
}

std::string name_of(int number) { return cat("key-", cat(10000 + number).substr(1)); }

void fill(Store& store, int count, Engine* sealer) {
  std::vector<Change> changes;
  for (int i = 0; i < count; ++i) {
    changes.push_back({Kind::kKey, name_of(i), Version(),
                       Contents{name_of(i), sealer != nullptr ? sealer->generate_key() : ""}});
    if (changes.size() == kMaxChanges || i + 1 == count)
      must(store.commit(std::exchange(changes, {})));
  }
}

Model read_all(Store& store) {
  Model rows;
  for (std::string after;;) {
    const std::vector<Row> page = must(store.list(Kind::kKey, after, 97));
    for (const Row& row : page) {
      EXPECT_GT(row.name, after);
      after = row.name;
      rows[row.name] = row.damaged ? "damaged" : row.contents.value;
    }
    if (page.size() < 97) return rows;
  }
}

Result<> rotate(Store& store, Engine& engine, const Progress& progress) {
  const Epochs& epochs = Epochs::get();
  return store.rotate(
      epochs.tagged_second, epochs.next_master,
      [&] { return engine.helper().switch_master_key(epochs.next_master); }, progress);
}

std::string back_up(Store& store) {
  std::string backup;
  const auto append = [&](std::string_view bytes) -> Result<> {
    backup += bytes;
    return {};
  };
  must(write_backup(store, append, no_progress));
  return backup;
}

Result<> restore(const Site& site, const std::string& backup, bool overwrite,
                 const OpenHeader& header) {
  Fd file(memfd_create("backup", MFD_CLOEXEC));
  PUDICA_TRY(write_all(file.get(), backup, "backup"));
  lseek(file.get(), 0, SEEK_SET);
  BackupReader reader = PUDICA_TRY(BackupReader::open(std::move(file), "backup"));
  Recovery recovery = PUDICA_TRY(Recovery::open(site.options()));
  PUDICA_TRY(recovery.check_can_restore(reader.facts(), overwrite));

  unseal::PlainHolder holder = PUDICA_TRY(unseal::PlainHolder::of(header.master_key()));
  const Authenticator authenticator(holder, header.store_id());
  const Secret key = PUDICA_TRY(header.backup_key());
  return recovery.restore(reader.facts(), authenticator, [&](const Reader::OnRows& on_rows) {
    return reader.read(key.view(), authenticator, on_rows);
  });
}

}  // namespace pudica::store::test
