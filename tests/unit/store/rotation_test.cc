#include "common/file.h"
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

struct Rotation : testing::Test {
  Rotation() { fill(*store, 300, &engine); }

  Engine engine;
  Site site;
  std::unique_ptr<Store> store = must(site.unseal(engine));
};

TEST_F(Rotation, ResealsEveryKeyAndKeepsValuesAndVersions) {
  const std::vector<Row> before = must(store->list(Kind::kKey, "", 1000));
  must(rotate(*store, engine));
  const std::vector<Row> after = must(store->list(Kind::kKey, "", 1000));
  ASSERT_EQ(after.size(), before.size());
  for (size_t i = 0; i < after.size(); ++i) {
    EXPECT_EQ(after[i].contents.value, before[i].contents.value);
    EXPECT_EQ(after[i].version, before[i].version);
    EXPECT_EQ(after[i].contents.sealed.substr(32, 64), before[i].contents.sealed.substr(32, 64));
    EXPECT_TRUE(engine.sign(after[i].contents.sealed).ok());
    EXPECT_FALSE(engine.sign(before[i].contents.sealed).ok());
  }
  EXPECT_EQ(store->summary().master.epoch, 2U);
}

TEST_F(Rotation, LeavesNothingOfTheOldEpochInTheFiles) {
  const std::string sealed = must(store->get(Kind::kKey, "key-0123"))->contents.sealed;
  const auto files = [&] {
    const std::string path = site.options().path;
    return must(read_file(path, 1 << 30)) + must(read_file(path + "-wal", 1 << 30));
  };
  ASSERT_NE(files().find(sealed), std::string::npos);
  must(rotate(*store, engine));
  EXPECT_EQ(files().find(sealed), std::string::npos);
}

TEST_F(Rotation, RefusesARecordOrRowOfTheOldEpoch) {
  const Row row = must(store->get(Kind::kKey, "key-0000")).value();
  store.reset();
  const std::string entry = site.read(site.row_entry(Kind::kKey, "key-0000"));
  store = must(site.unseal(engine));
  must(rotate(*store, engine));
  const Change late{Kind::kKey, row.name, row.version, row.contents};
  EXPECT_EQ(outcome(store->commit({&late, 1})), "CONFLICT");

  store.reset();
  site.write({{site.row_entry(Kind::kKey, "key-0000"), entry}});
  EXPECT_EQ(value_of(*must(site.unseal(engine)), "key-0000"), "STORE_DAMAGED");
  Engine old_engine;
  EXPECT_EQ(outcome(site.unseal(old_engine)), "STORE_DAMAGED");
}

TEST_F(Rotation, ServesReadsMeanwhileAndCanBeAbandoned) {
  const auto abandon = [&](uint64_t, uint64_t) -> Result<> {
    return Error{.reason = value_of(*store, "key-0007")};
  };
  EXPECT_EQ(outcome(rotate(*store, engine, abandon)), "key-0007");
  EXPECT_EQ(store->summary().master.epoch, 1U);
  EXPECT_TRUE(engine.sign(must(store->get(Kind::kKey, "key-0007"))->contents.sealed).ok());
}

TEST_F(Rotation, DoesNotDropADamagedRow) {
  store.reset();
  site.write({{site.row_entry(Kind::kKey, "key-0299"), "x"}});
  store = must(site.unseal(engine));
  EXPECT_EQ(outcome(rotate(*store, engine)), "STORE_DAMAGED");
  EXPECT_EQ(store->summary().master.epoch, 1U);
}

}  // namespace
}  // namespace pudica::store::test
