// Talks to whichever member of an etcd cluster answers.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "shared/base/result.h"
#include "store/core/options.h"

namespace etcdserverpb {
class DeleteRangeRequest;
class RangeRequest;
class RangeResponse;
class TxnRequest;
class TxnResponse;
}  // namespace etcdserverpb
namespace grpc {
class Channel;
class ClientContext;
class Status;
}  // namespace grpc

namespace pudica::store {

// Safe to call from any thread.
class EtcdClient {
 public:
  // It connects at the first call. `watched` is the key of wait_for_change.
  static Result<std::unique_ptr<EtcdClient>> create(const Options& options,
                                                    const std::vector<std::string>& members,
                                                    std::string watched);
  ~EtcdClient();

  // These try one member after another for long enough to outlast an election. So a request may
  // run more than once, and after an error it may have run.
  Result<etcdserverpb::TxnResponse> transact(const etcdserverpb::TxnRequest& request);
  // Over their quota, some releases refuse every transaction and still take these two.
  Result<etcdserverpb::RangeResponse> read(const etcdserverpb::RangeRequest& request);
  Result<> remove(const etcdserverpb::DeleteRangeRequest& request);

  // As in SharedBackend.
  void wait_for_change(std::chrono::milliseconds longest);
  void shut_down();

 private:
  using Attempt =
      std::function<grpc::Status(const std::shared_ptr<grpc::Channel>&, grpc::ClientContext&)>;

  EtcdClient() = default;

  Result<> try_members(const Attempt& attempt);
  void keep_watching();
  void watch_until_broken(grpc::ClientContext& context);
  // False if the client was shut down.
  bool pause(std::chrono::milliseconds duration);

  std::string location_;
  std::string watched_;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::atomic<size_t> current_{0};  // the member that answered last

  std::mutex mutex_;
  std::condition_variable woken_;
  bool changed_ = false;
  bool stopping_ = false;
  std::vector<grpc::ClientContext*> calls_;  // under way
  std::thread watcher_;

  class Call;
};

}  // namespace pudica::store
