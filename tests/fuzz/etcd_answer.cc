// What etcd answers while a node starts, reads, follows another node's change and commits. The
// sites are the encoded answers to reads and to transactions, and whether a call fails.
#include "etcd/v3.pb.h"
#include "memory_store.h"
#include "store/backends/etcd_client.h"

namespace pudica::fuzz {
namespace {

namespace etcd = etcdserverpb;

enum EtcdSite : uint8_t { kRangeAnswer, kTxnAnswer, kCallFails, kEtcdSites };

// It keeps its entries on disk(), and no history.
struct ScriptedEtcd {
  int64_t revision = 1;
  Spoiler spoil{Input("")};

  [[nodiscard]] etcd::RangeResponse range(const etcd::RangeRequest& request) const {
    etcd::RangeResponse response;
    response.mutable_header()->set_revision(revision);
    if (!disk().contains(request.key())) return response;
    etcd::KeyValue& entry = *response.add_kvs();
    entry.set_key(request.key());
    entry.set_mod_revision(revision);
    entry.set_value(disk().at(request.key()));
    return response;
  }

  static void remove(const etcd::DeleteRangeRequest& request) {
    std::erase_if(disk(), [&](const auto& entry) {
      return entry.first == request.key() ||
             (entry.first > request.key() && entry.first < request.range_end());
    });
  }

  etcd::TxnResponse transact(const etcd::TxnRequest& request) {
    etcd::TxnResponse response;
    response.set_succeeded(std::ranges::all_of(request.compare(), [](const etcd::Compare& test) {
      return (disk().contains(test.key()) ? disk().at(test.key()) : "") == test.value();
    }));
    for (const etcd::RequestOp& operation : request.success()) {
      if (!response.succeeded()) break;
      etcd::ResponseOp& result = *response.add_responses();
      if (operation.has_range()) *result.mutable_range() = range(operation.range());
      if (operation.has_put()) disk()[operation.put().key()] = operation.put().value();
      if (operation.has_delete_range()) remove(operation.delete_range());
    }
    response.mutable_header()->set_revision(++revision);
    return response;
  }

  template <typename Response>
  Result<Response> send(EtcdSite site, Response response) {
    const std::string failure = spoil(kCallFails, std::string(1, '\0'));
    if (failure[0] == 0 && response.ParseFromString(spoil(site, response.SerializeAsString()))) {
      return response;
    }
    constexpr const char* kReasons[] = {"STORE_UNREACHABLE", "STORE_REFUSED", "STORE_BUSY"};
    return Error{Category::kUnavailable, kReasons[static_cast<uint8_t>(failure[0]) % 3], "no"};
  }
} scripted_etcd;

const store::Options kOnEtcd{.cached_pages = 4, .etcd = "etcd://127.0.0.1:1"};

struct EtcdHistory {
  Disk before;
  Disk after;  // another node's change, and so with the anchor from before it
  std::string old_value = "old";
  std::string new_value = "new";
};

Result<> write_label(store::Store& store, const std::string& name, const std::string& value) {
  const store::Change change{store::Kind::kLabel, name, {}, store::Contents{value}};
  return store.commit({&change, 1});
}

const EtcdHistory& etcd_history() {
  static const EtcdHistory made = [] {
    EtcdHistory result;
    const FixtureStore& fixture = FixtureStore::get();
    const auto ignore = [](auto /*rows*/) { return Result<>(); };
    must(restore_backup(fixture.backup, fixture.recovery_key, ignore, kOnEtcd));
    const std::unique_ptr<store::Store> other = must(unseal_disk(kOnEtcd));
    must(write_label(*other, "moving", result.old_value));
    result.before = disk();
    must(write_label(*other, "moving", result.new_value));
    result.after = disk();
    return result;
  }();
  return made;
}

// Returns whether it could be read.
bool lists_label_as(store::Store& store, const std::string& value) {
  const Result<std::vector<store::Row>> rows = store.list(store::Kind::kLabel, "", 100);
  if (!succeeded(rows)) return false;
  const auto row = std::ranges::find(*rows, "moving", &store::Row::name);
  require(row != rows->end(), "no row vanishes");
  require(row->damaged || row->contents.value == value, "a row is as its head has it");
  return !row->damaged;
}

bool run_etcd_answer(Input input) {
  const EtcdHistory& past = etcd_history();
  scripted_etcd = {.spoil = Spoiler(input)};
  disk() = past.before;
  const Result<std::unique_ptr<store::Store>> opened = unseal_disk(kOnEtcd);
  if (!succeeded(opened)) return false;
  store::Store& store = **opened;
  bool whole = lists_label_as(store, past.old_value);

  const std::string anchor = disk()[kAnchorEntry];
  disk() = past.after;
  disk()[kAnchorEntry] = anchor;
  ++scripted_etcd.revision;
  if (!succeeded(store.catch_up())) return false;
  whole = lists_label_as(store, past.new_value) && whole;
  return succeeded(write_label(store, "added", "value")) && whole;
}

Seeds etcd_answer_seeds() {
  Seeds seeds;
  // Each edits one answer alone, so that the run gets as far as that one.
  for (char site = 0; site < kEtcdSites; ++site) {
    for (char nth = 1; nth <= 12; ++nth) seeds.push_back({site, nth, 0, 0, 0, 4, 0, 0, 0, 0});
  }
  return seeds;
}

}  // namespace

Target etcd_answer_target() { return {etcd_answer_seeds, run_etcd_answer}; }

}  // namespace pudica::fuzz

// These take the place of gRPC and of the replicator's thread at link time.
namespace pudica::store {

Result<std::unique_ptr<EtcdClient>> EtcdClient::create(
    const Options& /*options*/, const std::vector<std::string>& /*members*/,
    // NOLINTNEXTLINE(performance-unnecessary-value-param): the real one keeps it
    std::string /*watched*/) {
  return std::unique_ptr<EtcdClient>(new EtcdClient);
}

Result<etcdserverpb::TxnResponse> EtcdClient::transact(const etcdserverpb::TxnRequest& request) {
  return fuzz::scripted_etcd.send(fuzz::kTxnAnswer, fuzz::scripted_etcd.transact(request));
}

Result<etcdserverpb::RangeResponse> EtcdClient::read(const etcdserverpb::RangeRequest& request) {
  return fuzz::scripted_etcd.send(fuzz::kRangeAnswer, fuzz::scripted_etcd.range(request));
}

Result<> EtcdClient::remove(const etcdserverpb::DeleteRangeRequest& request) {
  fuzz::ScriptedEtcd::remove(request);
  return {};
}

void Replicator::start() {}

}  // namespace pudica::store
