// pudica bench
#include <cmath>

#include "cli/bench/load.h"
#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/key_arguments.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

struct BenchArguments : LoadOptions {
  KeyChoice key;
};

Result<> bench(const Globals& globals, const BenchArguments& arguments) {
  v1::GetKeyRequest lookup;
  PUDICA_TRY(arguments.key.fill(*lookup.mutable_key()));
  client::Config config = PUDICA_TRY(load_config(globals));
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

  if (arguments.stream) put_answering_endpoint_first(config);

  const Clock::time_point begin = Clock::now();
  const Tally load = sign_for_a_while(config, request, arguments);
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
