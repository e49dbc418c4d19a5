// A store in a folder of its own, with the real engine behind it.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <map>
#include <memory>
#include <string>

#include "admin/engine_holder.h"
#include "shared/base/text.h"
#include "store/backends/open_backend.h"
#include "store/store.h"
#include "unseal/open_header.h"

namespace pudica::store::test {

// The reason of a failure, or "OK".
template <typename T>
std::string outcome(const Result<T>& result) {
  return result.ok() ? "OK" : result.error().reason;
}

// For steps that a test cannot go on without.
template <typename T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

// A store's first header, and what a rotation makes of it. They are made once: it takes seconds.
struct Epochs {
  unseal::OpenHeader first;
  unseal::OpenHeader second;
  std::string tagged_second;
  std::string next_master;

  static const Epochs& get();
};

// The engine on one key thread.
class Engine {
 public:
  explicit Engine(const unseal::OpenHeader& header = Epochs::get().first);

  admin::EngineHolder& holder() { return holder_; }
  Helper& helper() { return *helper_; }
  std::string generate_key() { return must(signer_.run(PUDICA_GENERATE, {}, "\4")); }
  Result<std::string> sign(std::string_view key) {
    return signer_.run(PUDICA_ECDSA, key, sha256("message"));
  }

 private:
  std::unique_ptr<Helper> helper_;
  Signer signer_;
  admin::EngineHolder holder_{signer_};
};

// The HOST:PORT of an etcd in which every Site is to keep its store, or "" for SQLite.
std::string etcd_under_test();
inline bool on_etcd() { return !etcd_under_test().empty(); }

// The store's files, in a folder that goes when this does.
class Site {
 public:
  Site();
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site() { std::filesystem::remove_all(folder_); }

  [[nodiscard]] Options options() const;
  [[nodiscard]] std::string anchor_path() const { return folder_ / "keys.db.anchor"; }

  // Opens and unseals the store, or initialises it if it is new.
  Result<std::unique_ptr<Store>> unseal(Engine& engine) const;

  // These are an attacker's, while the store is closed.
  [[nodiscard]] std::string read(const std::string& entry) const;
  void write(const Writes& writes) const;
  [[nodiscard]] Head head() const;
  [[nodiscard]] std::string row_entry(Kind kind, std::string_view name) const;
  // All that the database's files, or etcd's newest revision, hold.
  [[nodiscard]] std::string contents() const;
  void copy_from(const Site& other) const;
  void copy_database_from(const Site& other) const;

 private:
  [[nodiscard]] Writes etcd_entries() const;
  [[nodiscard]] std::string etcd_prefix() const {
    return cat("/", folder_.filename().string(), "/");
  }

  std::filesystem::path folder_;
};

using Model = std::map<std::string, std::string>;

inline Result<> put(Store& store, const std::string& name, const std::string& value,
                    Kind kind = Kind::kKey) {
  const Change change{kind, name, std::nullopt, Contents{value, ""}};
  return store.commit({&change, 1});
}

inline Result<> erase(Store& store, const std::string& name) {
  const Change change{Kind::kKey, name, std::nullopt, std::nullopt};
  return store.commit({&change, 1});
}

// The value, "absent", or the reason of the failure.
inline std::string value_of(Store& store, const std::string& name, Kind kind = Kind::kKey) {
  const Result<std::optional<Row>> row = store.get(kind, name);
  if (!row.ok()) return row.error().reason;
  return row->has_value() ? (*row)->contents.value : "absent";
}

// Adds keys "key-0000" and on, each with its name for a value, and with sealed records if asked.
void fill(Store& store, int count, Engine* sealer = nullptr);
std::string name_of(int number);

// Every key, read by pages.
Model read_all(Store& store);

inline Result<> no_progress(uint64_t /*done*/, uint64_t /*total*/) { return {}; }

Result<> rotate(Store& store, Engine& engine, const Progress& progress = no_progress);
std::string back_up(Store& store);
Result<> restore(const Site& site, const std::string& backup, bool overwrite,
                 const unseal::OpenHeader& header = Epochs::get().first);

}  // namespace pudica::store::test
