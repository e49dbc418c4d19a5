// Offers Sign calls to a daemon on loopback at a fixed rate, whatever becomes of them, and prints
// the outcome as JSON. Each IDENTITY is a PEM file with a key and its certificate.
//
// Usage: overload_client PORT CA KEY CONNECTIONS RATE SECONDS IDENTITY...
#include <grpcpp/grpcpp.h>

#include <algorithm>
#include <iostream>
#include <random>
#include <span>

#include "pudica/v1/pudica.grpc.pb.h"
#include "shared/base/deadline.h"
#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica {
namespace {

using WallClock = std::chrono::system_clock;
using Stubs = std::vector<std::unique_ptr<v1::Pudica::Stub>>;

constexpr std::chrono::seconds kDeadline(2);

struct Call {
  Clock::time_point sent = Clock::now();
  grpc::ClientContext context;
  grpc::Status status;
  v1::SignResponse response;
};

Result<Stubs> connect(const std::string& port, const std::string& ca_file, size_t count,
                      std::span<const std::string> identities) {
  const std::string ca = PUDICA_TRY(read_file(ca_file, 65536));
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  Stubs stubs;
  while (stubs.size() < count) {
    const std::string pem =
        PUDICA_TRY(read_file(identities[stubs.size() % identities.size()], 65536));
    const auto channel = grpc::CreateCustomChannel("ipv4:127.0.0.1:" + port,
                                                   grpc::SslCredentials({ca, pem, pem}), arguments);
    if (!channel->WaitForConnected(WallClock::now() + std::chrono::minutes(1))) {
      return Error{Category::kUnavailable, "", cat("connection ", stubs.size() + 1, " failed")};
    }
    stubs.push_back(v1::Pudica::NewStub(channel));
  }
  return stubs;
}

void offer(const Stubs& stubs, const v1::SignRequest& request, double rate, double seconds) {
  grpc::CompletionQueue queue;
  std::mt19937 chance(1);
  std::vector<double> latencies;
  uint64_t signed_in_time = 0;
  uint64_t shed = 0;
  uint64_t failed = 0;

  const auto total = static_cast<uint64_t>(rate * seconds);
  const WallClock::time_point start = WallClock::now();
  const auto due = [&](uint64_t number) {
    return start + std::chrono::nanoseconds(static_cast<int64_t>(1e9 * number / rate));
  };
  for (uint64_t sent = 0, answered = 0; answered < total;) {
    if (sent < total && WallClock::now() >= due(sent)) {
      Call* call = new Call;
      call->context.set_deadline(WallClock::now() + kDeadline);
      stubs[chance() % stubs.size()]
          ->AsyncSign(&call->context, request, &queue)
          ->Finish(&call->response, &call->status, call);
      ++sent;
    }
    void* tag = nullptr;
    bool ok = false;
    const WallClock::time_point until = sent < total ? due(sent) : WallClock::now() + kDeadline;
    if (queue.AsyncNext(&tag, &ok, until) != grpc::CompletionQueue::GOT_EVENT) continue;
    const std::unique_ptr<Call> call(static_cast<Call*>(tag));
    ++answered;
    if (call->status.ok()) {
      latencies.push_back(1000 * to_seconds(Clock::now() - call->sent));
      signed_in_time += WallClock::now() <= due(total) ? 1 : 0;
    } else {
      ++(call->status.error_code() == grpc::RESOURCE_EXHAUSTED ? shed : failed);
    }
  }
  std::ranges::sort(latencies);
  std::cout << R"({"goodput": )" << static_cast<double>(signed_in_time) / seconds << R"(, "shed": )"
            << shed << R"(, "failed": )" << failed << R"(, "p99_ms": )"
            << (latencies.empty() ? 0 : latencies[latencies.size() * 99 / 100]) << "}\n";
}

Result<> run(std::span<const std::string> words) {
  if (words.size() < 7) return Error{Category::kInvalidArgument, "", "too few arguments"};
  const Stubs stubs =
      PUDICA_TRY(connect(words[0], words[1], std::stoul(words[3]), words.subspan(6)));
  std::cout << "connected\n" << std::flush;
  v1::SignRequest request;
  request.mutable_key()->set_id(words[2]);
  request.set_data("overload");
  offer(stubs, request, std::stod(words[4]), std::stod(words[5]));
  return {};
}

}  // namespace
}  // namespace pudica

int main(int argc, char** argv) {
  const pudica::Result<> ran = pudica::run(std::vector<std::string>(argv + 1, argv + argc));
  if (!ran.ok()) std::cerr << "overload_client: " << ran.error().message << '\n';
  return ran.ok() ? 0 : 1;
}
