// pudica top
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "cli/core/client.h"
#include "cli/monitor/commands.h"
#include "cli/monitor/top_frame.h"
#include "pudica/v1/status.pb.h"
#include "shared/base/deadline.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

// It sets no mode of the terminal, so an interrupt leaves nothing to put back.
constexpr std::string_view kClearScreen = "\033[H\033[J";

struct TopArguments {
  double interval = 1;
  std::optional<uint64_t> count;
};

struct Poll {
  top::Reading reading;
  v1::Protection protection;
  Clock::time_point time;
};

Result<Poll> poll(Client& client) {
  const auto response =
      PUDICA_TRY(client.call<v1::GetMetricsResponse>("GetMetrics", v1::GetMetricsRequest()));
  Poll result{{}, response.protection(), Clock::now()};
  for (const v1::Sample& sample : response.samples()) {
    const top::Labels labels(sample.labels().begin(), sample.labels().end());
    result.reading[sample.name()][labels] = sample.value();
  }
  return result;
}

// A connection may have gone silent, or have a certificate that was renewed since.
Result<Poll> poll_or_reconnect(const Globals& globals, Client& client) {
  Result<Poll> first = poll(client);
  if (first.ok()) return first;
  Result<Client> fresh = Client::connect(globals);
  Result<Poll> second = fresh.ok() ? poll(*fresh) : fresh.error();
  if (!second.ok()) return first;
  client = *std::move(fresh);
  return second;
}

// For each of the three lists, below about a dozen other lines.
size_t rows_that_fit(size_t cores) {
  winsize size{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0 || size.ws_row == 0) return 20;
  return std::max(1, (size.ws_row - 12 - static_cast<int>(cores)) / 3);
}

Result<> show(const Globals& globals, const Poll& before, const Poll& now, std::string_view lead) {
  // After a restart or a failover, the totals are another daemon's.
  const char* const started = "pudica_start_time_seconds";
  const bool same_daemon = before.reading.contains(started) && now.reading.contains(started) &&
                           before.reading.at(started) == now.reading.at(started);
  const top::Rates rates(same_daemon ? before.reading : now.reading, now.reading,
                         to_seconds(now.time - before.time));
  const Json frame = top::make_frame(rates, now.protection);
  if (globals.json) return print(json_text(frame) + "\n");
  PUDICA_TRY(print_bytes(lead));
  return print(top::draw(frame, rows_that_fit(frame["cores"].size())));
}

Result<> watch(const Globals& globals, const TopArguments& arguments) {
  const bool live = !globals.json && isatty(STDOUT_FILENO) == 1;
  const uint64_t count = arguments.count.value_or(live ? UINT64_MAX : 1);
  Client client = PUDICA_TRY(Client::connect(globals));
  Poll before = PUDICA_TRY(poll(client));
  for (uint64_t shown = 0; shown < count; ++shown) {
    std::this_thread::sleep_for(std::chrono::duration<double>(arguments.interval));
    Result<Poll> now = poll_or_reconnect(globals, client);
    if (!now.ok() && !live) return now.error();
    if (!now.ok()) {
      PUDICA_TRY(print_bytes(cat(kClearScreen, printable(now.error().message), "\n")));
      continue;
    }
    const std::string_view gap = shown > 0 ? "\n" : "";
    PUDICA_TRY(show(globals, before, *now, live ? kClearScreen : gap));
    before = *std::move(now);
  }
  return {};
}

}  // namespace

void add_top_command(Command top) {
  auto arguments = std::make_shared<TopArguments>();
  Command command = top.command("top", "Watch the load, the callers and signs of an attack");
  command.details("It needs the admin role over \"*\". Off a terminal it prints one screen.");
  command.number("--interval", arguments->interval, {0.1, 3600}, "Seconds between screens");
  command.number("--count", arguments->count, {1, 1e9}, "Stop after this many screens");
  command.action([arguments](const Globals& globals) { return watch(globals, *arguments); });
}

}  // namespace pudica::cli
