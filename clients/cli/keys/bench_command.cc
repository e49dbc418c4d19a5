// pudica bench
#include <grpcpp/grpcpp.h>

#include <cmath>
#include <deque>
#include <map>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/key_arguments.h"
#include "cli/keys/signature_sample.h"
#include "pudica/v1/pudica.grpc.pb.h"
#include "shared/base/deadline.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

struct BenchArguments {
  KeyChoice key;
  double seconds = 5;
  uint32_t concurrency = 16;
  uint32_t batch = 1;
  bool stream = false;
};

// Latencies to within half a percent, in bounded memory.
class Histogram {
 public:
  void add(Clock::duration latency) {
    ++buckets_[std::lround(kResolution * std::log(to_seconds(latency) * 1e6))];
    ++count_;
  }

  [[nodiscard]] double quantile_us(double fraction) const {
    uint64_t seen = 0;
    for (const auto& [bucket, count] : buckets_) {
      seen += count;
      if (static_cast<double>(seen) >= fraction * static_cast<double>(count_)) {
        return std::round(10 * std::exp(static_cast<double>(bucket) / kResolution)) / 10;
      }
    }
    return 0;
  }

 private:
  static constexpr double kResolution = 100;

  std::map<int64_t, uint64_t> buckets_;
  uint64_t count_ = 0;
};

struct Tally {
  void count(const v1::SignResult& result) {
    if (result.has_error()) {
      fail(1, result.error().message());
    } else {
      succeed(result.signature());
    }
  }

  void succeed(const std::string& signature) {
    ++operations;
    sample.offer(signature);
  }

  void fail(uint64_t items, const std::string& message) {
    if (errors == 0) first_error = message;
    errors += items;
  }

  uint64_t operations = 0;
  uint64_t errors = 0;
  std::string first_error;
  Histogram latencies;  // of calls that succeeded
  SignatureSample sample;
};

// Keeps a number of messages in flight on one stream, to the first endpoint that answers.
Tally sign_on_stream(const Client& client, const v1::SignRequest& request,
                     const BenchArguments& arguments) {
  const Clock::time_point begin = Clock::now();
  const auto& channels = client.channels();
  const auto ready = std::ranges::find(
      channels, GRPC_CHANNEL_READY, [](const auto& channel) { return channel->GetState(false); });
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + client.timeout() +
                       std::chrono::seconds(std::lround(arguments.seconds + 1)));
  const auto stub = v1::Pudica::NewStub(ready == channels.end() ? channels.front() : *ready);
  const auto stream = stub->SignStream(&context);

  v1::SignStreamRequest message;
  *message.mutable_request() = request;
  uint64_t unanswered = 0;
  const auto send = [&] {
    message.set_tag((Clock::now() - begin).count());
    stream->Write(message);
    ++unanswered;
  };
  Tally tally;
  ProgressMeter meter("Signatures");
  while (unanswered < arguments.concurrency) send();
  for (v1::SignStreamResponse answer; unanswered > 0 && stream->Read(&answer); --unanswered) {
    const Clock::duration elapsed = Clock::now() - begin;
    tally.count(answer.result());
    if (!answer.result().has_error()) tally.latencies.add(elapsed - Clock::duration(answer.tag()));
    meter.show(tally.operations, 0);
    if (to_seconds(elapsed) < arguments.seconds) send();
  }
  stream->WritesDone();
  if (const grpc::Status status = stream->Finish(); !status.ok())
    tally.fail(unanswered, status.error_message());
  return tally;
}

// Keeps a number of calls in flight, spread over the endpoints, from one thread.
class Load {
 public:
  Load(const Client& client, const v1::SignRequest& request, const BenchArguments& arguments)
      : request_(request), timeout_(client.timeout()), calls_(arguments.concurrency) {
    for (const auto& channel : client.channels()) stubs_.push_back(v1::Pudica::NewStub(channel));
    for (uint32_t i = 0; i < arguments.batch; ++i) *batch_.add_requests() = request;
    for (size_t i = 0; i < calls_.size(); ++i) calls_[i].endpoint = i % stubs_.size();
  }

  Tally run(double seconds) {
    const Clock::time_point begin = Clock::now();
    ProgressMeter meter("Signatures");
    for (Call& call : calls_) start(call);
    for (size_t running = calls_.size(); running > 0;) {
      void* tag = nullptr;
      bool ok = false;
      queue_.Next(&tag, &ok);
      Call& call = *static_cast<Call*>(tag);
      if (fail_over(call)) continue;
      count(call);
      meter.show(tally_.operations, 0);
      if (to_seconds(Clock::now() - begin) < seconds) {
        start(call);
      } else {
        --running;
      }
    }
    return tally_;
  }

 private:
  struct Call {
    size_t endpoint = 0;
    size_t attempts = 0;
    Clock::time_point started;
    std::optional<grpc::ClientContext> context;
    grpc::Status status;
    v1::SignResponse single;
    v1::SignBatchResponse batch;
  };

  void start(Call& call) {
    call.started = Clock::now();
    call.attempts = 0;
    send(call);
  }

  void send(Call& call) {
    grpc::ClientContext& context = call.context.emplace();
    give_share(context, call.started + timeout_, stubs_.size() - call.attempts);
    v1::Pudica::Stub& stub = *stubs_[call.endpoint];
    if (batch_.requests_size() == 1) {
      stub.AsyncSign(&context, request_, &queue_)->Finish(&call.single, &call.status, &call);
    } else {
      stub.AsyncSignBatch(&context, batch_, &queue_)->Finish(&call.batch, &call.status, &call);
    }
  }

  bool fail_over(Call& call) {
    if (!fails_over(call.status) || ++call.attempts == stubs_.size()) return false;
    call.endpoint = (call.endpoint + 1) % stubs_.size();
    send(call);
    return true;
  }

  void count(const Call& call) {
    if (!call.status.ok()) {
      tally_.fail(batch_.requests_size(), call.status.error_message());
      return;
    }
    tally_.latencies.add(Clock::now() - call.started);
    if (batch_.requests_size() == 1) tally_.succeed(call.single.signature());
    for (const v1::SignResult& result : call.batch.results()) tally_.count(result);
  }

  Tally tally_;
  const v1::SignRequest& request_;
  v1::SignBatchRequest batch_;
  std::chrono::milliseconds timeout_;
  std::vector<std::unique_ptr<v1::Pudica::Stub>> stubs_;
  grpc::CompletionQueue queue_;
  std::deque<Call> calls_;
};

Result<> bench(const Globals& globals, const BenchArguments& arguments) {
  v1::GetKeyRequest lookup;
  PUDICA_TRY(arguments.key.fill(*lookup.mutable_key()));
  Client client = PUDICA_TRY(Client::connect(globals));
  const v1::Key key = PUDICA_TRY(client.call<v1::KeyResponse>("GetPublicKey", lookup)).key();

  v1::SignRequest request;
  *request.mutable_key() = lookup.key();
  request.mutable_key()->set_uid(key.uid());
  const std::string message = "pudica bench " + random_bytes(19);
  if (is_ed25519(key)) {
    request.set_data(message);
  } else {
    request.set_hash(v1::HASH_SHA256);
    request.set_digest(sha256(message));
  }
  // It turns a key that cannot sign into one clear error.
  const auto first = PUDICA_TRY(client.call<v1::SignResponse>("Sign", request));

  const Clock::time_point begin = Clock::now();
  const Tally load = arguments.stream ? sign_on_stream(client, request, arguments)
                                      : Load(client, request, arguments).run(arguments.seconds);
  const double seconds = to_seconds(Clock::now() - begin);
  PUDICA_TRY(load.sample.verify(key.public_key(), is_ed25519(key) ? nullptr : "sha256", message));
  const double rate = std::round(10 * static_cast<double>(load.operations) / seconds) / 10;
  const double p50 = load.latencies.quantile_us(0.5);
  const double p99 = load.latencies.quantile_us(0.99);
  if (load.errors > 0) notice(cat("the first error was: ", load.first_error));
  if (globals.json) {
    return print_json({{"ops_per_second", rate},
                       {"p50_us", p50},
                       {"p99_us", p99},
                       {"errors", load.errors},
                       {"operations", load.operations},
                       {"verified", load.sample.size()},
                       {"seconds", seconds},
                       {"protection", json_of(first.protection())}});
  }
  return print_table(
      {{"Signatures a second", cat(std::lround(rate))},
       {"Latency of a call", cat(std::lround(p50), " µs at p50, ", std::lround(p99), " µs at p99")},
       {"Errors", cat(load.errors)},
       {"Verified", cat("a sample of ", load.sample.size())}});
}

}  // namespace

void add_bench_command(Command top) {
  Command command = top.command("bench", "Measure how fast a key signs");
  const auto arguments = std::make_shared<BenchArguments>();
  arguments->key.add_options(command);
  command.number("--seconds", arguments->seconds, {0.01, 86400}, "How long to sign");
  command.number("--concurrency", arguments->concurrency, {1, 10000}, "Calls in flight");
  const Option batch =
      command.number("--batch", arguments->batch, {1, 1024}, "Signatures in each call");
  command.flag("--stream", arguments->stream, "Send messages on one stream instead of calls")
      .excludes(batch);
  command.details("These are real signatures: they count against quotas, and go in the audit log.");
  command.action([=](const Globals& globals) { return bench(globals, *arguments); });
}

}  // namespace pudica::cli
