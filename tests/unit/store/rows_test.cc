#include <atomic>
#include <random>
#include <thread>

#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

struct Rows : testing::Test {
  Engine engine;
  Site site;
  std::unique_ptr<Store> store = must(site.unseal(engine));
};

// Long names make a deep tree of few rows. It grows, and then shrinks to nothing.
TEST_F(Rows, AgreeWithAMapThroughRandomChanges) {
  std::mt19937 random(7);
  const auto some_name = [&] {
    const size_t number = random() % 700;
    return cat(number, std::string(number * 7 % 500, static_cast<char>(number)));
  };
  Model model;
  for (int round = 0; round < 160; ++round) {
    std::map<std::string, std::optional<Contents>> wanted;
    for (size_t i = random() % kMaxChanges; i < kMaxChanges; ++i) {
      wanted[some_name()] =
          random() % 4 == 0 ? std::nullopt : std::optional(Contents{cat(random())});
    }
    std::vector<Change> changes;
    for (const auto& [name, contents] : wanted) {
      changes.push_back({Kind::kKey, name, std::nullopt, contents});
      model.erase(name);
      if (contents) model[name] = contents->value;
    }
    must(store->commit(changes));
    const std::string name = some_name();
    ASSERT_EQ(value_of(*store, name), model.contains(name) ? model[name] : "absent");
  }
  store.reset();
  EXPECT_GE(site.read(page_entry(site.head().page_space, site.head().root_page)).at(0), 2);
  store = must(site.unseal(engine));
  EXPECT_EQ(read_all(*store), model);
  EXPECT_EQ(store->count(Kind::kKey), model.size());

  while (!model.empty()) {
    must(erase(*store, model.extract(std::next(model.begin(), random() % model.size())).key()));
    if (model.size() % 100 == 1) {
      ASSERT_EQ(read_all(*store), model);
    }
  }
  store.reset();
  EXPECT_EQ(site.head().root_page, "");
}

TEST_F(Rows, KindsHaveTheirOwnNames) {
  must(put(*store, "a", "key"));
  must(put(*store, "a", "label", Kind::kLabel));
  EXPECT_EQ(read_all(*store), (Model{{"a", "key"}}));
  EXPECT_EQ(must(store->list(Kind::kLabel, "", 10)).at(0).contents.value, "label");
  EXPECT_TRUE(must(store->list(Kind::kQuota, "", 10)).empty());
}

TEST_F(Rows, AStaleVersionAbortsTheWholeCommit) {
  must(put(*store, "a", "1"));
  const Version first = must(store->get(Kind::kKey, "a"))->version;
  must(put(*store, "a", "2"));
  for (const Version& stale : {first, Version()}) {
    const std::vector<Change> changes{{Kind::kKey, "b", Version(), Contents{"new"}},
                                      {Kind::kKey, "a", stale, Contents{"3"}}};
    EXPECT_EQ(outcome(store->commit(changes)), "CONFLICT");
  }
  EXPECT_EQ(read_all(*store), (Model{{"a", "2"}}));
}

TEST_F(Rows, AVersionIsNotIssuedTwiceAfterARestore) {
  const std::string backup = back_up(*store);
  must(put(*store, "a", "1"));
  const Version before = must(store->get(Kind::kKey, "a"))->version;
  store.reset();
  must(restore(site, backup, true));
  store = must(site.unseal(engine));
  must(put(*store, "a", "1"));
  const Version after = must(store->get(Kind::kKey, "a"))->version;
  EXPECT_EQ(after.count, before.count);
  EXPECT_NE(after, before);
}

TEST_F(Rows, LimitsAreKept) {
  EXPECT_EQ(outcome(put(*store, std::string(kMaxNameSize, 'n'), std::string(kMaxValueSize, 'v'))),
            "OK");
  EXPECT_EQ(outcome(put(*store, std::string(kMaxNameSize + 1, 'n'), "")), "TOO_LARGE");
  EXPECT_EQ(outcome(put(*store, "a", std::string(kMaxValueSize + 1, 'v'))), "TOO_LARGE");
  EXPECT_EQ(outcome(put(*store, "", "")), "TOO_LARGE");
}

TEST_F(Rows, NeedAnUnsealedStore) {
  must(put(*store, "a", "1"));
  int resets = 0;
  store->listen({.reset = [&] { ++resets; }});
  store->seal();
  EXPECT_EQ(value_of(*store, "a"), "SEALED");
  EXPECT_EQ(outcome(put(*store, "a", "2")), "SEALED");
  must(store->unseal(engine.holder()));
  EXPECT_EQ(value_of(*store, "a"), "1");
  EXPECT_EQ(resets, 2);
}

TEST_F(Rows, PagesAreLoadedOnDemandIntoABoundedCache) {
  fill(*store, 1000);
  store.reset();
  Options options = site.options();
  options.cached_pages = 4;
  store = must(Store::open(options));
  must(store->unseal(engine.holder()));
  EXPECT_EQ(store->counters().page_loads, 0U);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(value_of(*store, "key-0500"), "key-0500");
  EXPECT_EQ(store->counters().page_loads, 2U);
  EXPECT_EQ(read_all(*store).size(), 1000U);
  EXPECT_EQ(store->counters().cached_pages, 4U);
}

TEST_F(Rows, RacingWritersLoseNoUpdate) {
  must(put(*store, "counter", "0"));
  const auto add_twenty = [&] {
    for (int added = 0; added < 20;) {
      const Row row = must(store->get(Kind::kKey, "counter")).value();
      const Change change{Kind::kKey, "counter", row.version,
                          Contents{cat(std::stoi(row.contents.value) + 1)}};
      if (store->commit({&change, 1}).ok()) ++added;
    }
  };
  {
    const std::jthread one(add_twenty);
    const std::jthread two(add_twenty);
    for (int i = 0; i < 10; ++i) EXPECT_TRUE(must(store->verify(no_progress)).problems.empty());
  }
  EXPECT_EQ(value_of(*store, "counter"), "40");
}

TEST_F(Rows, OneProcessHasTheStoreAtATime) {
  if (on_etcd()) GTEST_SKIP() << "this is the lock on SQLite's file; etcd is there to be shared";
  EXPECT_EQ(outcome(Store::open(site.options())), "STORE_IN_USE");
}

}  // namespace
}  // namespace pudica::store::test
