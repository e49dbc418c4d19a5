#include "cli/store/share_socket.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <list>

#include "cli/core/output.h"
#include "shared/base/duration.h"
#include "shared/base/socket_file.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

// Anyone may connect, so no user can take the others' room or fill the terminal.
constexpr size_t kMaxHolders = 256;
constexpr ptrdiff_t kMaxHoldersOfUser = 4;
constexpr size_t kMaxRefusalsShown = 50;
constexpr size_t kLongestPurpose = 200;
constexpr int kPollMs = 200;
constexpr timeval kAnswerTimeout{.tv_sec = 60};

volatile std::sig_atomic_t collection_interrupted = 0;

// A signal then ends only the wait, so that the shares are wiped and the socket's file goes.
class CaughtSignals {
 public:
  CaughtSignals() {
    struct sigaction note {};
    note.sa_handler = [](int) { collection_interrupted = 1; };
    for (size_t i = 0; i < kSignals.size(); ++i) {
      sigaction(kSignals.at(i), nullptr, &before_.at(i));
      if (before_.at(i).sa_handler != SIG_IGN) sigaction(kSignals.at(i), &note, nullptr);
    }
  }
  CaughtSignals(const CaughtSignals&) = delete;
  CaughtSignals& operator=(const CaughtSignals&) = delete;
  ~CaughtSignals() {
    for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals.at(i), &before_.at(i), nullptr);
  }

 private:
  // A stopped process would keep its shares past the deadline.
  static constexpr std::array kSignals{SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGTSTP};

  std::array<struct sigaction, kSignals.size()> before_{};
};

bool send_whole(const Fd& socket, std::string_view line) {
  return send(socket.get(), line.data(), line.size(), MSG_NOSIGNAL) ==
         static_cast<ssize_t>(line.size());
}

// No secret is ever among the arguments.
std::string own_command() {
  const Result<std::string> line = read_file("/proc/self/cmdline", size_t{1} << 20);
  std::vector<std::string> words = split(line.ok() ? *line : "", '\0');
  words.front() = "pudica";
  if (words.back().empty()) words.pop_back();
  return printable(join(words, " ").substr(0, kLongestPurpose));
}

class Collection {
 public:
  Collection(const SocketFile& listener, unseal::Quorum& quorum)
      : listener_(listener),
        quorum_(quorum),
        greeting_(cat(quorum.store(), " ", own_command(), "\n")) {}

  void serve_for_a_moment() {
    std::vector<pollfd> watched{{listener_.fd(), POLLIN}};
    for (const Holder& holder : holders_) watched.push_back({holder.socket.get(), POLLIN});
    if (poll(watched.data(), watched.size(), kPollMs) <= 0) return;
    holders_.remove_if([this](Holder& holder) { return !hear(holder); });
    admit();
  }

 private:
  struct Holder {
    Fd socket;
    uid_t uid = 0;
    Secret line;
  };

  void admit() {
    Fd socket(accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket.valid() || holders_.size() >= kMaxHolders) return;
    const Result<uid_t> uid = peer_uid(socket);
    if (!uid.ok() || std::ranges::count(holders_, *uid, &Holder::uid) >= kMaxHoldersOfUser) return;
    if (send_whole(socket, greeting_)) holders_.push_back({std::move(socket), *uid});
  }

  // Whether there is more to come.
  bool hear(Holder& holder) {
    Secret& line = holder.line;
    const size_t had = line.size();
    line.resize(unseal::kLongestShareLine + 1);
    const ssize_t got = read(holder.socket.get(), line.data() + had, line.size() - had);
    const bool is_waiting = got < 0 && errno == EAGAIN;
    line.resize(had + std::max<ssize_t>(got, 0));
    if (got <= 0) return is_waiting;
    if (!line.view().ends_with('\n') && line.size() <= unseal::kLongestShareLine) return true;

    const Result<> added = quorum_.add(line.view(), holder.uid);
    const std::string news = added.ok() ? quorum_.progress() : added.error().message;
    if (added.ok() || ++refusals_ <= kMaxRefusalsShown) {
      notice(cat(added.ok() ? "took" : "refused", " a share from uid ", holder.uid, ": ", news));
    }
    send_whole(holder.socket, cat(added.ok() ? "+" : "-", news, "\n"));
    return false;
  }

  const SocketFile& listener_;
  unseal::Quorum& quorum_;
  const std::string greeting_;
  std::list<Holder> holders_;
  size_t refusals_ = 0;
};

Error collector_gone() {
  return {Category::kUnavailable, "UNREACHABLE",
          "the collection has ended or takes no more connections, so no share was taken; ask "
          "whoever started it"};
}

Result<std::string> collector_line(const Fd& socket) {
  const Result<Secret> line = read_password(socket.get(), "the collector's answer");
  if (!line.ok() || line->empty()) return collector_gone();
  return printable(line->view());
}

}  // namespace

Error time_ran_out(const unseal::Quorum& quorum) {
  return {Category::kUnauthenticated, "TOO_FEW_SHARES",
          cat("the time for shares ran out: ", quorum.progress(),
              "; start again, with a longer --share-timeout if need be")};
}

Result<> collect_shares(const std::string& path, unseal::Quorum& quorum,
                        Clock::time_point deadline) {
  const CaughtSignals caught;
  const SocketFile listener = PUDICA_TRY(SocketFile::listen(path, 0666));
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  notice(cat("waiting ", format_duration(left), " for shares of store ", quorum.store(),
             "; each holder runs `pudica share give` with the socket ", quote(path),
             geteuid() == 0 ? "" : cat(" and --to ", geteuid())));
  Collection collection(listener, quorum);
  while (!quorum.is_complete()) {
    if (collection_interrupted != 0) {
      return Error{Category::kCancelled, "CANCELLED", "interrupted; the shares so far are wiped"};
    }
    if (Clock::now() >= deadline) return time_ran_out(quorum);
    collection.serve_for_a_moment();
  }
  return {};
}

Result<Collector> Collector::reach(const std::string& path, uid_t trusted) {
  Collector collector;
  collector.socket_ = Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    setsockopt(collector.socket_.get(), SOL_SOCKET, direction, &kAnswerTimeout,
               sizeof kAnswerTimeout);
  }
  if (const int cause = attach_socket(collector.socket_, connect, path)) {
    return Error{Category::kUnavailable, "UNREACHABLE",
                 cat(system_error(cat("cannot reach ", quote(path)), cause).message,
                     "; a command with --collect must be waiting there")};
  }
  collector.uid_ = PUDICA_TRY(peer_uid(collector.socket_));
  if (collector.uid_ != 0 && collector.uid_ != trusted) {
    return Error{Category::kPermissionDenied, "NOT_OWNER",
                 cat(quote(path), " is served by uid ", collector.uid_,
                     ", not by root; if that user should have your share, name them with --to")};
  }
  const std::string greeting = PUDICA_TRY(collector_line(collector.socket_));
  const size_t space = std::min(greeting.find(' '), greeting.size() - 1);
  collector.store_ = greeting.substr(0, space);
  collector.purpose_ = greeting.substr(space + 1);
  return collector;
}

Result<std::string> Collector::give(const unseal::Share& share) const {
  if (share.store != store_) {
    return Error{Category::kInvalidArgument, "SHARE_FOREIGN",
                 cat(unseal::describe_share(share), " is foreign: it is of store ",
                     printable(share.store), ", so it was not sent; give one of store ", store_)};
  }
  Secret line = unseal::format_share(share);
  line.append('\n');
  if (!send_whole(socket_, line.view())) return collector_gone();
  const std::string answer = PUDICA_TRY(collector_line(socket_));
  if (answer.starts_with('+')) return answer.substr(1);
  return Error{Category::kInvalidArgument, "SHARE_REFUSED", answer.substr(1)};
}

}  // namespace pudica::cli
