#include "store/backup/backup.h"

#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

struct Backups : testing::Test {
  Engine engine;
  Site site;
  Site elsewhere;
  std::unique_ptr<Store> store = must(site.unseal(engine));
};

TEST_F(Backups, HoldOneMomentWhileCommitsGoOn) {
  fill(*store, 700);
  for (const char* name : {"a", "b", "c", "d", "e"})
    must(put(*store, name, std::string(kMaxValueSize, 'v')));
  const Model before = read_all(*store);
  std::string backup;
  const auto sink = [&](std::string_view bytes) {
    backup += bytes;
    return put(*store, "key-0699", cat(backup.size()));
  };
  EXPECT_EQ(must(write_backup(*store, sink, no_progress)).good_rows, 705U);
  EXPECT_EQ(backup.find("key-0"), std::string::npos);

  must(restore(elsewhere, backup, false));
  const std::unique_ptr<Store> restored = must(elsewhere.unseal(engine));
  EXPECT_EQ(read_all(*restored), before);
  EXPECT_EQ(restored->count(Kind::kKey), 705U);
}

TEST_F(Backups, ReplaceAStoreOnlyWhenAskedAndCannotBeUndoneFromDisk) {
  must(put(*store, "a", "old"));
  const std::string backup = back_up(*store);
  must(put(*store, "a", "new"));
  store.reset();
  elsewhere.copy_from(site);

  EXPECT_EQ(outcome(restore(site, backup, false)), "STORE_EXISTS");
  must(restore(site, backup, true));
  EXPECT_EQ(site.head().events.at(0).action, "restore");
  EXPECT_GT(site.head().generation, elsewhere.head().generation);
  EXPECT_EQ(site.read(elsewhere.row_entry(Kind::kKey, "a")), "");
  EXPECT_EQ(value_of(*must(site.unseal(engine)), "a"), "old");
  site.copy_database_from(elsewhere);
  EXPECT_EQ(outcome(site.unseal(engine)), "STORE_ROLLED_BACK");
}

TEST_F(Backups, ThatAreDamagedChangeNothing) {
  fill(*store, 300);
  const std::string backup = back_up(*store);
  must(put(*store, "later", "1"));
  const Model before = read_all(*store);
  store.reset();

  EXPECT_EQ(outcome(restore(site, backup + "x", true)), "BAD_BACKUP");
  for (size_t at = 0; at < backup.size(); at += 1 + std::min(at, backup.size() - at) / 2) {
    std::string changed = backup;
    changed[at] ^= 4;
    EXPECT_FALSE(restore(site, changed, true).ok()) << at;
    EXPECT_EQ(outcome(restore(site, backup.substr(0, at), true)), "BAD_BACKUP") << at;
  }
  EXPECT_EQ(read_all(*must(site.unseal(engine))), before);
}

// Anyone may encrypt for the backup key, and has the authentic rows from the disk.
TEST_F(Backups, CannotBeMadeWithoutTheMasterKey) {
  struct Forger : admin::EngineHolder {
    explicit Forger(const admin::EngineHolder& checker) : EngineHolder(checker) {}
    Result<std::vector<std::string>> mac(Inputs inputs, std::string_view next) override {
      if (!inputs.empty() && inputs[0].starts_with("backup")) return std::vector{random_bytes(16)};
      return EngineHolder::mac(inputs, next);
    }
  } forger(engine.holder());
  fill(*store, 3);
  store->seal();
  must(store->unseal(forger));
  const Result<> restored = restore(elsewhere, back_up(*store), false);
  ASSERT_EQ(outcome(restored), "BAD_BACKUP");
  EXPECT_NE(restored.error().message.find("not authentic"), std::string::npos);
}

TEST_F(Backups, SaveWhatIsLeftOfADamagedStore) {
  fill(*store, 3);
  store.reset();
  site.write({{site.row_entry(Kind::kKey, "key-0001"), std::nullopt}});
  must(restore(elsewhere, back_up(*must(site.unseal(engine))), false));
  EXPECT_EQ(read_all(*must(elsewhere.unseal(engine))),
            (Model{{"key-0000", "key-0000"}, {"key-0002", "key-0002"}}));
}

}  // namespace
}  // namespace pudica::store::test
