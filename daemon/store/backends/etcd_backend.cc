#include "store/backends/etcd_backend.h"

#include <algorithm>

#include "etcd/v3.pb.h"
#include "shared/base/text.h"
#include "store/backends/etcd_address.h"
#include "store/backends/etcd_client.h"
#include "store/backends/shared_backend.h"

namespace pudica::store {
namespace {

using etcdserverpb::RangeRequest;
using etcdserverpb::RangeResponse;
using etcdserverpb::TxnRequest;
using etcdserverpb::TxnResponse;

// By default etcd takes 128 operations and 1.5 MiB in one transaction.
constexpr size_t kOperationsAtOnce = 100;
constexpr size_t kBytesAtOnce = size_t{1} << 20;

// An empty one if the key is missing.
const etcdserverpb::KeyValue& entry_in(const RangeResponse& response) {
  return response.kvs_size() > 0 ? response.kvs(0) : etcdserverpb::KeyValue::default_instance();
}

class EtcdView : public View {
 public:
  // At revision 0 each read sees the newest entries.
  EtcdView(std::shared_ptr<EtcdClient> client, std::string prefix, int64_t revision)
      : client_(std::move(client)), prefix_(std::move(prefix)), revision_(revision) {}

  Result<std::vector<std::string>> read(std::span<const std::string> names) override {
    std::vector<std::string> values;
    while (values.size() < names.size()) {
      const size_t count = std::min(kOperationsAtOnce, names.size() - values.size());
      PUDICA_TRY(read_some(names.subspan(values.size(), count), values));
    }
    return values;
  }

  Result<RangeResponse> look_up(std::string_view name) { return client_->read(request_for(name)); }

 private:
  [[nodiscard]] RangeRequest request_for(std::string_view name) const {
    RangeRequest request;
    request.set_key(cat(prefix_, name));
    request.set_revision(revision_);
    return request;
  }

  // One by one if a transaction is refused: a full etcd must not stop the reading of keys.
  Result<> read_some(std::span<const std::string> names, std::vector<std::string>& values) {
    if (names.size() > 1) {
      TxnRequest request;
      for (const std::string& name : names) {
        *request.add_success()->mutable_range() = request_for(name);
      }
      const Result<TxnResponse> response = client_->transact(request);
      if (response.ok()) {
        const size_t end = values.size() + names.size();
        for (const auto& one : response->responses())
          values.push_back(entry_in(one.range()).value());
        values.resize(end);
        return {};
      }
      if (response.error().reason != "STORE_REFUSED") return response.error();
    }
    for (const std::string& name : names) {
      const RangeResponse response = PUDICA_TRY(look_up(name));
      values.push_back(entry_in(response).value());
    }
    return {};
  }

  const std::shared_ptr<EtcdClient> client_;
  const std::string prefix_;
  const int64_t revision_;
};

class EtcdBackend : public SharedBackend {
 public:
  EtcdBackend(std::shared_ptr<EtcdClient> client, std::string prefix, std::string url)
      : client_(std::move(client)), prefix_(std::move(prefix)), url_(std::move(url)) {}

  Result<std::vector<std::string>> read(std::span<const std::string> names) override {
    return view_at(revision_)->read(names);
  }

  Result<std::unique_ptr<View>> snapshot() override {
    return view_at(revision_ != 0 ? revision_ : PUDICA_TRY(newest()).revision);
  }

  Result<bool> commit(std::string_view head, const Writes& writes) override {
    TxnRequest request;
    etcdserverpb::Compare& compare = *request.add_compare();
    compare.set_key(cat(prefix_, kHeadEntry));
    if (head.empty()) {
      compare.set_version(0);
    } else {
      compare.set_target(etcdserverpb::Compare::VALUE);
      compare.set_value(std::string(head));
    }
    for (const auto& [name, value] : writes) add_write(request, name, value);
    const TxnResponse response = PUDICA_TRY(client_->transact(request));
    if (response.succeeded() && revision_ != 0) revision_ = response.header().revision();
    return response.succeeded();
  }

  Result<> stage(const Writes& writes) override {
    for (auto next = writes.begin(); next != writes.end();) {
      TxnRequest request;
      size_t bytes = 0;
      for (size_t i = 0; i < kOperationsAtOnce && bytes < kBytesAtOnce && next != writes.end();
           ++i, ++next) {
        add_write(request, next->first, next->second);
        bytes += next->second ? next->second->size() : 0;
      }
      PUDICA_TRY(client_->transact(request));
    }
    return {};
  }

  Result<> remove_range(std::string_view from, std::string_view to) override {
    etcdserverpb::DeleteRangeRequest request;
    request.set_key(cat(prefix_, from));
    request.set_range_end(cat(prefix_, to));
    return client_->remove(request);
  }

  [[nodiscard]] std::string location() const override { return url_; }

  void read_at(int64_t revision) override { revision_ = revision; }

  Result<State> newest() override {
    const RangeResponse response = PUDICA_TRY(EtcdView(client_, prefix_, 0).look_up(kHeadEntry));
    return State{response.header().revision(), entry_in(response).value()};
  }

  std::unique_ptr<View> view_at(int64_t revision) override {
    return std::make_unique<EtcdView>(client_, prefix_, revision);
  }

  Result<int64_t> revision_of(const std::string& name, std::string_view value) override {
    const RangeResponse response = PUDICA_TRY(EtcdView(client_, prefix_, 0).look_up(name));
    const etcdserverpb::KeyValue& found = entry_in(response);
    return found.value() == value ? found.mod_revision() : 0;
  }

  void wait_for_change(std::chrono::milliseconds longest) override {
    client_->wait_for_change(longest);
  }

  void shut_down() override { client_->shut_down(); }

 private:
  void add_write(TxnRequest& request, const std::string& name,
                 const std::optional<std::string>& value) const {
    etcdserverpb::RequestOp& operation = *request.add_success();
    if (value) {
      operation.mutable_put()->set_key(prefix_ + name);
      operation.mutable_put()->set_value(*value);
    } else {
      operation.mutable_delete_range()->set_key(prefix_ + name);
    }
  }

  const std::shared_ptr<EtcdClient> client_;
  const std::string prefix_;
  const std::string url_;
  int64_t revision_ = 0;
};

}  // namespace

Result<std::unique_ptr<Backend>> open_etcd_backend(const Options& options) {
  const EtcdAddress address = PUDICA_TRY(parse_etcd_address(options.etcd));
  std::shared_ptr<EtcdClient> client =
      PUDICA_TRY(EtcdClient::create(options, address.members, cat(address.prefix, kHeadEntry)));
  return std::make_unique<EtcdBackend>(std::move(client), address.prefix, options.etcd);
}

}  // namespace pudica::store
