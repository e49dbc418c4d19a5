#include "cli/bench/load.h"

#include <algorithm>
#include <mutex>
#include <protozero/pbf_reader.hpp>
#include <thread>

#include "cli/core/output.h"
#include "common/http2/connection.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

// After every endpoint has failed.
constexpr std::chrono::milliseconds kPauseAfterRound(10);
constexpr const char* kUnreadable = "the daemon's answer cannot be read";

constexpr auto kNested = protozero::pbf_wire_type::length_delimited;

// Reads a SignResult or a SignResponse in place, where libprotobuf would allocate for each field.
void count_result(protozero::pbf_reader fields, bool may_be_error, Tally& tally) {
  static_assert(+v1::SignResult::kSignatureFieldNumber == +v1::SignResponse::kSignatureFieldNumber);
  for (; fields.next(); fields.skip()) {
    if (fields.wire_type() != kNested) continue;
    if (fields.tag() == v1::SignResult::kSignatureFieldNumber) {
      const protozero::data_view signature = fields.get_view();
      return tally.succeed({signature.data(), signature.size()});
    }
    if (may_be_error && fields.tag() == v1::SignResult::kErrorFieldNumber) {
      v1::ItemError error;
      return tally.fail(1,
                        error.ParseFromString(fields.get_bytes()) ? error.message() : kUnreadable);
    }
  }
  tally.fail(1, kUnreadable);
}

// What the lanes share.
struct Load {
  const client::Config& config;
  const v1::SignRequest& request;
  const LoadOptions& options;
  const Clock::time_point begin = Clock::now();
  const Clock::time_point end = begin + std::chrono::duration_cast<Clock::duration>(
                                            std::chrono::duration<double>(options.seconds));
  client::Credentials credentials{config.tls};

  std::mutex mutex;  // For the rest.
  Tally tally;
  ProgressMeter meter{"Signatures"};
};

// One thread's requests in flight, on one connection. If that fails, they move to the next
// endpoint.
class Lane {
 public:
  Lane(Load& load, size_t endpoint, size_t concurrency)
      : load_(load), endpoint_(endpoint), requests_(concurrency) {
    v1::SignBatchRequest batch;
    for (uint32_t i = 0; i < load.options.batch; ++i) *batch.add_requests() = load.request;
    encoded_ = is_batch() ? batch.SerializeAsString() : load.request.SerializeAsString();
  }

  void run() {
    const std::vector<client::Endpoint>& endpoints = load_.config.endpoints;
    do {
      for (Request& request : requests_) request.started = Clock::now();
      in_flight_ = requests_.size();
      Result<> served;
      for (failures_ = 0; failures_ < endpoints.size(); ++failures_) {
        served = sign_at(endpoints[endpoint_]);
        if (served.ok()) return;
        served = Error{.message = cat(endpoints[endpoint_].text, ": ", served.error().message)};
        endpoint_ = (endpoint_ + 1) % endpoints.size();
      }
      fail(in_flight_ * load_.options.batch, served.error().message);
      std::this_thread::sleep_for(kPauseAfterRound);
    } while (Clock::now() < load_.end);
  }

 private:
  struct Request : client::Call {
    std::optional<Clock::time_point> started;  // Absent once its last answer has come.
  };

  [[nodiscard]] bool is_batch() const { return load_.options.batch > 1; }

  // An endpoint that hangs must leave time for the others.
  [[nodiscard]] Clock::time_point deadline() const {
    return Clock::now() + load_.config.timeout / std::ssize(load_.config.endpoints);
  }

  Result<> sign_at(const client::Endpoint& endpoint) {
    client::Connection connection(
        PUDICA_TRY(client::Stream::open(endpoint, load_.credentials, deadline())), endpoint);
    return load_.options.stream ? sign_on_stream(connection) : make_calls(connection);
  }

  Result<> make_calls(client::Connection& connection) {
    const auto send = [&](Request& request) -> Result<> {
      PUDICA_TRY(connection.begin(request, is_batch() ? "SignBatch" : "Sign", deadline()));
      connection.send(request, encoded_);
      connection.end_requests(request);
      return {};
    };
    for (Request& request : requests_) {
      if (request.started) PUDICA_TRY(send(request));
    }
    while (in_flight_ > 0) {
      for (client::Call* call : PUDICA_TRY(connection.exchange(deadline()))) {
        auto& request = static_cast<Request&>(*call);
        const Result<std::string> answer = request.only_message();
        if (!answer.ok() && is_for_another_endpoint(answer.error())) return answer.error();
        count_call(answer, request);
        if (renew(request)) PUDICA_TRY(send(request));
      }
    }
    return {};
  }

  Result<> sign_on_stream(client::Connection& connection) {
    client::Call& stream = stream_;
    PUDICA_TRY(connection.begin(stream, "SignStream",
                                std::max(load_.end, Clock::now()) + load_.config.timeout));
    v1::SignStreamRequest message;
    *message.mutable_request() = load_.request;
    const auto send = [&](size_t tag) {
      message.set_tag(tag);
      connection.send(stream, message.SerializeAsString());
    };
    for (size_t tag = 0; tag < requests_.size(); ++tag) {
      if (requests_[tag].started) send(tag);
    }
    for (v1::SignStreamResponse answer; !stream.finished();) {
      PUDICA_TRY(connection.exchange(deadline()));
      while (const std::optional<std::string> bytes = stream.take_message()) {
        if (!answer.ParseFromString(*bytes) || answer.tag() >= requests_.size() ||
            !requests_[answer.tag()].started) {
          return Error{.message = kUnreadable};
        }
        count(requests_[answer.tag()], [&result = answer.result()](Tally& tally) {
          result.has_error() ? tally.fail(1, result.error().message())
                             : tally.succeed(result.signature());
        });
        if (renew(requests_[answer.tag()])) send(answer.tag());
      }
      if (in_flight_ == 0) connection.end_requests(stream);
    }
    if (in_flight_ == 0) return {};
    PUDICA_TRY(stream.status());
    return client::unreachable("the stream ended early");
  }

  [[nodiscard]] bool is_for_another_endpoint(const Error& error) const {
    return load_.config.endpoints.size() > 1 && (error.category == Category::kUnavailable ||
                                                 error.category == Category::kDeadlineExceeded);
  }

  // After an answer. Returns whether there is time to send the request again.
  bool renew(Request& request) {
    failures_ = 0;
    request.started = Clock::now();
    if (*request.started < load_.end) return true;
    request.started.reset();
    --in_flight_;
    return false;
  }

  void count_call(const Result<std::string>& answer, const Request& request) {
    if (!answer.ok()) return fail(load_.options.batch, answer.error().message);
    count(request, [&](Tally& tally) {
      try {
        protozero::pbf_reader fields(*answer);
        if (!is_batch()) count_result(fields, false, tally);
        while (is_batch() && fields.next(v1::SignBatchResponse::kResultsFieldNumber, kNested)) {
          count_result(fields.get_message(), true, tally);
        }
      } catch (const protozero::exception&) {
        tally.fail(1, kUnreadable);
      }
    });
  }

  void count(const Request& request, const auto& count_results) {
    const std::lock_guard lock(load_.mutex);
    Tally& tally = load_.tally;
    const uint64_t before = tally.operations;
    count_results(tally);
    if (tally.operations > before) tally.latencies.add(Clock::now() - *request.started);
    load_.meter.show(tally.operations, 0);
  }

  void fail(uint64_t items, const std::string& message) {
    const std::lock_guard lock(load_.mutex);
    load_.tally.fail(items, message);
  }

  Load& load_;
  size_t endpoint_;
  std::vector<Request> requests_;
  client::Call stream_;
  size_t in_flight_ = 0;
  size_t failures_ = 0;  // of endpoints, since the last answer
  std::string encoded_;
};

}  // namespace

void put_answering_endpoint_first(client::Config& config) {
  client::Credentials credentials(config.tls);
  const auto answers = [&](const client::Endpoint& endpoint) {
    const Clock::time_point deadline = Clock::now() + config.timeout / std::ssize(config.endpoints);
    auto stream = client::Stream::open(endpoint, credentials, deadline);
    return stream.ok() &&
           client::Connection(*std::move(stream), endpoint).call("GetStatus", "", deadline).ok();
  };
  std::ranges::rotate(config.endpoints, std::ranges::find_if(config.endpoints, answers));
}

Tally sign_for_a_while(const client::Config& config, const v1::SignRequest& request,
                       const LoadOptions& options) {
  Load load{config, request, options};
  const size_t lanes =
      options.stream ? 1 : std::min<size_t>(config.endpoints.size(), options.concurrency);
  std::vector<std::jthread> threads;
  threads.reserve(lanes);
  for (size_t lane = 0; lane < lanes; ++lane) {
    const size_t concurrency = (options.concurrency + lane) / lanes;
    threads.emplace_back([&load, lane, concurrency] { Lane(load, lane, concurrency).run(); });
  }
  threads.clear();
  return std::move(load.tally);
}

}  // namespace pudica::cli
