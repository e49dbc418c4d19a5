#include "shared/base/file.h"
#include "store/replication/ancestry.h"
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

TEST_F(Rotation, LeavesNothingOfTheOldEpoch) {
  const std::string sealed = must(store->get(Kind::kKey, "key-0123"))->contents.sealed;
  ASSERT_NE(site.contents().find(sealed), std::string::npos);
  must(rotate(*store, engine));
  EXPECT_EQ(site.contents().find(sealed), std::string::npos);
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

// Someone with the old master key and an old copy makes its head follow today's anchor.
TEST_F(Rotation, CannotBeUndoneWithTheOldMasterKey) {
  store.reset();
  const Site old;
  old.copy_from(site);
  Engine old_engine;
  const auto open_forgery = [&] {
    const Site victim;
    victim.copy_from(site);
    victim.copy_database_from(old);
    Head head = old.head();
    head.generation = site.head().generation + 1;
    head.previous_anchor = sha256(must(read_file(site.anchor_path(), kAnchorSize)));
    link_head(head, site.read("head"), {});
    const Authenticator forger(old_engine.holder(), head.store_id);
    victim.write({{"head", must(forger.tag(Domain::kHead, encode(head)))}});
    return outcome(victim.unseal(old_engine));
  };
  EXPECT_EQ(open_forgery(), "OK");
  must(rotate(*must(site.unseal(engine)), engine));
  EXPECT_EQ(open_forgery(), on_etcd() ? "ANCHOR_MISSING" : "STORE_ROLLED_BACK");
}

TEST_F(Rotation, ServesReadsMeanwhileAndCanBeAbandoned) {
  const auto abandon = [&](uint64_t, uint64_t) -> Result<> {
    return Error{.reason = value_of(*store, "key-0007")};
  };
  const size_t size = site.contents().size();
  EXPECT_EQ(outcome(rotate(*store, engine, abandon)), "key-0007");
  if (on_etcd()) {
    EXPECT_EQ(site.contents().size(), size) << "staged rows are left";
  }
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
