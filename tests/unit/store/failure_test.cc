// A full disk and a failing anchor lose nothing that was acknowledged, and raise no false alarm.
#include <sys/resource.h>

#include <csignal>

#include "shared/base/file.h"
#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

enum class Health : uint8_t { kWell, kLosesWrites, kLosesAnswers };

class FlakyAnchor : public Anchor {
 public:
  FlakyAnchor(const Options& options, const Health& health)
      : real_(make_anchor(options)), health_(health) {}

  Result<std::string> read() override { return real_->read(); }
  Result<> write(std::string_view record) override {
    if (health_ != Health::kLosesWrites) PUDICA_TRY(real_->write(record));
    return health_ == Health::kWell ? Result<>() : Error{.message = "no answer"};
  }
  [[nodiscard]] std::string kind() const override { return real_->kind(); }
  [[nodiscard]] std::string location() const override { return real_->location(); }

 private:
  std::unique_ptr<Anchor> real_;
  const Health& health_;
};

// No file of this process can grow past `bytes`.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) {
    std::signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() { setrlimit(RLIMIT_FSIZE, &before_); }

 private:
  rlimit before_{};
};

struct FailingAnchor : testing::TestWithParam<Health> {
  FailingAnchor() {
    fill(*must(site.unseal(engine)), 2);
    store = must(Store::open(site.options(), must(open_backend(site.options())),
                             std::make_unique<FlakyAnchor>(site.options(), health)));
    must(store->unseal(engine.holder()));
    health = GetParam();
    EXPECT_EQ(outcome(put(*store, "key-0000", "changed")), "ANCHOR_FAILED");
  }

  Engine engine;
  Site site;
  Health health = Health::kWell;
  std::unique_ptr<Store> store;
};

TEST_P(FailingAnchor, HidesTheChangeAndTakesNoOtherUntilItIsBack) {
  EXPECT_EQ(value_of(*store, "key-0000"), "ANCHOR_FAILED");
  EXPECT_EQ(value_of(*store, "key-0001"), "key-0001");
  EXPECT_EQ(outcome(put(*store, "key-0001", "refused")), "ANCHOR_FAILED");
  EXPECT_EQ(store->counters().anchor_failures, 3U);

  health = Health::kWell;
  EXPECT_EQ(value_of(*store, "key-0000"), "changed");
  must(put(*store, "later", "1"));
  store.reset();
  EXPECT_EQ(read_all(*must(site.unseal(engine))),
            (Model{{"key-0000", "changed"}, {"key-0001", "key-0001"}, {"later", "1"}}));
}

TEST_P(FailingAnchor, IsNoAlarmAfterARestart) {
  store.reset();
  EXPECT_EQ(value_of(*must(site.unseal(engine)), "key-0000"), "changed");
}

INSTANTIATE_TEST_SUITE_P(, FailingAnchor,
                         testing::Values(Health::kLosesWrites, Health::kLosesAnswers));

struct FullDisk : testing::Test {
  void SetUp() override {
    if (on_etcd()) GTEST_SKIP() << "this fills SQLite's file; test_failures.py fills an etcd";
  }
};

TEST_F(FullDisk, RefusesChangesAndKeepsTheRest) {
  Engine engine;
  // The store's reserve takes the first MiB.
  for (const rlim_t room : {1'170'000, 1'201'000, 1'433'000}) {
    const Site site;
    std::unique_ptr<Store> store = must(site.unseal(engine));
    Model acknowledged;
    std::vector<std::string> refusals;
    {
      const FileSizeLimit limit(room);
      for (int i = 0; refusals.size() < 3; ++i) {
        const Result<> stored = put(*store, name_of(i), std::string(3000, 'v'));
        if (stored.ok()) acknowledged[name_of(i)] = std::string(3000, 'v');
        if (!stored.ok()) refusals.push_back(stored.error().reason);
      }
    }
    EXPECT_EQ(refusals, std::vector<std::string>(3, "DISK_FULL"));
    EXPECT_FALSE(acknowledged.empty());
    EXPECT_EQ(read_all(*store), acknowledged);
    must(put(*store, "later", acknowledged["later"] = "1"));
    store.reset();
    EXPECT_EQ(read_all(*must(site.unseal(engine))), acknowledged);
  }
}

TEST_F(FullDisk, CostsOneWriteOfTheAnchorHoweverOftenItRefuses) {
  Engine engine;
  const Site site;
  const std::unique_ptr<Store> store = must(site.unseal(engine));
  const std::string large(60'000, 'v');
  const auto anchor = [&site] { return must(read_file(site.anchor_path(), kAnchorSize)); };
  const FileSizeLimit limit(1'170'000);
  std::string before = anchor();
  for (int i = 0; put(*store, name_of(i), large).ok(); ++i) before = anchor();
  const std::string renewed = anchor();
  EXPECT_NE(renewed, before);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(outcome(put(*store, "more", large)), "DISK_FULL");
  EXPECT_EQ(anchor(), renewed);
}

TEST_F(FullDisk, LeavesARotationUndone) {
  Engine engine;
  const Site site;
  fill(*must(site.unseal(engine)), 600, &engine);
  const std::unique_ptr<Store> store = must(site.unseal(engine));
  const Model before = read_all(*store);
  Result<> rotated;
  {
    const FileSizeLimit limit(150'000);
    rotated = rotate(*store, engine);
  }
  EXPECT_EQ(outcome(rotated), "DISK_FULL");
  EXPECT_EQ(read_all(*store), before);
  must(rotate(*store, engine));
  EXPECT_EQ(read_all(*store), before);
}

}  // namespace
}  // namespace pudica::store::test
