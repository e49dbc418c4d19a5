// Someone keeps what a refused commit was to write, and puts it in place later.
#include <atomic>

#include "unit/store/rig.h"

namespace pudica::store::test {
namespace {

constexpr int kAlways = 1'000'000;

// The real backend, SQLite's or etcd's, but for the commits that it is told to refuse.
class Refuser : public SharedBackend {
 public:
  explicit Refuser(const Options& options) : real_(must(open_backend(options))) {}

  Result<bool> commit(std::string_view head, const Writes& writes) override {
    if (refusals <= 0) return real_->commit(head, writes);
    --refusals;
    if (kept.empty()) kept = writes;
    return Error{Category::kUnavailable, reason, "no"};
  }

  SharedBackend* shared() override { return real_->shared() != nullptr ? this : nullptr; }
  Result<std::vector<std::string>> read(std::span<const std::string> names) override {
    return real_->read(names);
  }
  Result<std::unique_ptr<View>> snapshot() override { return real_->snapshot(); }
  Result<> stage(const Writes& writes) override {
    staged.insert(writes.begin(), writes.end());
    return real_->stage(writes);
  }
  Result<> remove_range(std::string_view from, std::string_view to) override {
    return real_->remove_range(from, to);
  }
  [[nodiscard]] std::string location() const override { return real_->location(); }
  void read_at(int64_t revision) override { etcd().read_at(revision); }
  Result<State> newest() override { return etcd().newest(); }
  std::unique_ptr<View> view_at(int64_t revision) override { return etcd().view_at(revision); }
  Result<int64_t> revision_of(const std::string& name, std::string_view value) override {
    return etcd().revision_of(name, value);
  }
  void wait_for_change(std::chrono::milliseconds longest) override {
    etcd().wait_for_change(longest);
  }
  void shut_down() override { etcd().shut_down(); }

  std::atomic<int> refusals = 0;
  std::string reason = on_etcd() ? "STORE_REFUSED" : "DISK_FULL";
  Writes kept;  // of the first commit that was refused
  Writes staged;

 private:
  SharedBackend& etcd() { return *real_->shared(); }

  std::unique_ptr<Backend> real_;
};

struct Refusal : testing::Test {
  Refusal() {
    must(put(*must(site.unseal(engine)), "key", "disabled"));
    auto owned = std::make_unique<Refuser>(site.options());
    backend = owned.get();
    store = must(Store::open(site.options(), std::move(owned), make_anchor(site.options())));
    must(store->unseal(engine.holder()));
  }

  void stop_and_play() {
    Writes writes = backend->kept;
    writes.merge(backend->staged);
    ASSERT_TRUE(writes.contains("head"));
    store.reset();
    site.write(writes);
  }

  std::string value_after_restart(Engine& with) {
    const Result<std::unique_ptr<Store>> reopened = site.unseal(with);
    return reopened.ok() ? value_of(**reopened, "key") : "no start";
  }

  Engine engine;
  Site site;
  Refuser* backend = nullptr;
  std::unique_ptr<Store> store;
};

bool says_it_may_hold(const Result<>& result) {
  return result.error().message.starts_with("the change may or may not hold");
}

TEST_F(Refusal, ARefusedChangeCannotBePlayed) {
  backend->refusals = 1;
  const Result<> refused = put(*store, "key", "enabled");
  EXPECT_EQ(outcome(refused), backend->reason);
  EXPECT_FALSE(says_it_may_hold(refused));
  stop_and_play();
  EXPECT_EQ(value_after_restart(engine), "no start");
}

TEST_F(Refusal, ARefusedRotationCannotBePlayed) {
  backend->refusals = 1;
  EXPECT_EQ(outcome(rotate(*store, engine)), backend->reason);
  stop_and_play();
  Engine next(Epochs::get().second);
  EXPECT_EQ(value_after_restart(next), "no start");
}

TEST_F(Refusal, AnHonestStoreGoesOnAndRestarts) {
  for (const int refusals : {1, 2, 3}) {
    backend->refusals = refusals;
    EXPECT_EQ(outcome(put(*store, "key", "enabled")), backend->reason);
    backend->refusals = 0;
    must(put(*store, "other", cat(refusals)));
  }
  backend->refusals = kAlways;
  EXPECT_EQ(outcome(rotate(*store, engine)), backend->reason);
  store.reset();
  EXPECT_EQ(value_after_restart(engine), "disabled");
}

TEST_F(Refusal, ABackendThatTakesNothingGainsNothing) {
  backend->refusals = kAlways;
  const Result<> refused = put(*store, "key", "enabled");
  // The anchor binds the only node of SQLite, but not the other nodes of etcd.
  EXPECT_EQ(says_it_may_hold(refused), on_etcd());
  if (on_etcd()) {
    site.write(backend->kept);
    EXPECT_EQ(value_of(*store, "key"), "ANCHOR_MISSING");
  } else {
    stop_and_play();
    EXPECT_EQ(value_after_restart(engine), "no start");
  }
}

// This is the control: the same play works on a head that nothing has voided.
TEST_F(Refusal, AChangeThatCouldNotBeVoidedIsSaidToBeInDoubt) {
  backend->reason = on_etcd() ? "STORE_UNREACHABLE" : "SYSTEM_ERROR";
  backend->refusals = kAlways;
  EXPECT_TRUE(says_it_may_hold(put(*store, "key", "enabled")));
  stop_and_play();
  EXPECT_EQ(value_after_restart(engine), "enabled");
}

TEST_F(Refusal, AChangeWithoutAnAnswerIsVoidedOnceEtcdIsBack) {
  if (!on_etcd()) GTEST_SKIP() << "tests/cluster runs this with an etcd";
  backend->reason = "STORE_UNREACHABLE";
  backend->refusals = 1;
  EXPECT_TRUE(says_it_may_hold(put(*store, "key", "enabled")));
  must(store->catch_up());
  stop_and_play();
  EXPECT_EQ(value_after_restart(engine), "no start");
}

}  // namespace
}  // namespace pudica::store::test
