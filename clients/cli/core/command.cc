#include "cli/core/command.h"

#include <CLI/CLI.hpp>
#include <charconv>
#include <iomanip>
#include <sstream>

#include "cli/core/output.h"
#include "shared/base/text.h"
#include "shared/secrets/process.h"

namespace pudica::cli {
namespace {

constexpr std::string_view kUsageReason = "USAGE";

template <typename T>
struct ValueOf {
  using Type = T;
};
template <typename T>
struct ValueOf<std::optional<T>> {
  using Type = T;
};

std::string show(double number) {
  std::ostringstream text;
  text << std::setprecision(16) << number;
  return text.str();
}

void add_globals(Command top, Globals& globals) {
  top.flag("--json", globals.json, "Print JSON");
  top.option("--endpoint", globals.endpoint,
             "unix:PATH or HOST:PORT, several with commas (default: $PUDICA_ENDPOINT)")
      .placeholder("LIST");
  top.option("--client-config", globals.client_config, "Read settings from this file")
      .placeholder("FILE");
  top.option("--tls-ca", globals.tls_ca, "The CA of a daemon on the network").placeholder("FILE");
  top.option("--tls-cert", globals.tls_cert, "Your certificate").placeholder("FILE");
  top.option("--tls-key", globals.tls_key, "Its private key").placeholder("FILE");
  top.option("--timeout", globals.timeout, "How long to wait for the daemon")
      .placeholder("SECONDS");
}

// The deepest command that was named, and the words that name it.
std::pair<const CLI::App*, std::string> deepest(const CLI::App* app) {
  std::string words = app->get_name();
  while (!app->get_subcommands().empty()) {
    app = app->get_subcommands().front();
    words += " " + app->get_name();
  }
  return {app, words};
}

// A mistyped word is what went wrong, whatever CLI11 then found to be missing.
std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  const std::vector<std::string> unknown = app.remaining(true);
  if (unknown.empty()) return error.what();
  const bool wants_command = deepest(&app).first->get_require_subcommand_min() > 0;
  if (unknown[0].starts_with('-')) return cat("unknown option ", quote(unknown[0]));
  return cat(wants_command ? "unknown command " : "unexpected argument ", quote(unknown[0]));
}

int report(const CLI::App& app, const Error& error) {
  if (error.reason != kUsageReason) {
    notice(error.message);
    return 1;
  }
  notice(cat(error.message, "; see `", deepest(&app).second, " --help`"));
  return 2;
}

}  // namespace

Error usage_error(std::string message) {
  return {Category::kInvalidArgument, std::string(kUsageReason), std::move(message)};
}

Option Option::required() { return Option(option_->required()); }
Option Option::placeholder(const std::string& name) { return Option(option_->type_name(name)); }
Option Option::several() { return Option(option_->allow_extra_args()); }
Option Option::excludes(Option other) { return Option(option_->excludes(other.option_)); }

Option Option::choices(const std::vector<std::string>& values) {
  const auto check = [values](const std::string& value) -> std::string {
    if (std::ranges::count(values, value) > 0) return {};
    return cat(quote(value), " is not one of ", join(values, ", "));
  };
  return Option(option_->check(check)->type_name(join(values, "|")));
}

Command Command::command(const std::string& name, const std::string& summary) {
  for (CLI::App* existing : app_->get_subcommands({})) {
    if (existing->get_name() == name) return {existing, chosen_};
  }
  app_->require_subcommand(1);
  return {app_->add_subcommand(name, summary)->require_subcommand(0, 0)->footer(""), chosen_};
}

Command& Command::details(const std::string& text) {
  app_->footer(text);
  return *this;
}

Option Command::flag(const std::string& names, bool& target, const std::string& help) {
  return Option(app_->add_flag(names, target, help));
}

Option Command::option(const std::string& names, std::string& target, const std::string& help) {
  const std::string text = target.empty() ? help : cat(help, " (default: ", target, ")");
  return Option(app_->add_option(names, target, text)->type_name(names[0] == '-' ? "TEXT" : ""));
}

Option Command::option(const std::string& names, std::optional<std::string>& target,
                       const std::string& help) {
  return Option(app_->add_option_function<std::string>(
      names, [&target](const std::string& value) { target = value; }, help));
}

Option Command::option(const std::string& names, std::vector<std::string>& target,
                       const std::string& help) {
  // An option takes one value each time that it is given, and leaves the positional ones alone.
  return Option(app_->add_option(names, target, help)->allow_extra_args(names[0] != '-'));
}

template <typename Target>
Option Command::number(const std::string& names, Target& target, Range<double> range,
                       const std::string& help) {
  using Value = typename ValueOf<Target>::Type;
  const auto take = [&target, names, range](const std::string& text) {
    Value value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    const auto size = static_cast<double>(value);
    if (error != std::errc() || *end != '\0' || !(size >= range.low && size <= range.high)) {
      throw CLI::ValidationError(
          names, cat(quote(text), " is not a ", std::is_integral_v<Value> ? "whole " : "",
                     "number from ", show(range.low), " to ", show(range.high)));
    }
    target = value;
  };
  std::string fallback;
  if constexpr (std::is_same_v<Target, Value>) {
    if (target != 0) fallback = cat(" (default: ", show(static_cast<double>(target)), ")");
  }
  return Option(
      app_->add_option_function<std::string>(names, take, help + fallback)->type_name("N"));
}

using Text = const std::string&;
template Option Command::number(Text, uint32_t&, Range<double>, Text);
template Option Command::number(Text, uint64_t&, Range<double>, Text);
template Option Command::number(Text, double&, Range<double>, Text);
template Option Command::number(Text, std::optional<uint32_t>&, Range<double>, Text);
template Option Command::number(Text, std::optional<uint64_t>&, Range<double>, Text);
template Option Command::number(Text, std::optional<double>&, Range<double>, Text);

void Command::action(Action work) {
  app_->callback([chosen = chosen_, work = std::move(work)] { *chosen = work; });
}

void Command::secret_action(Action work) {
  action([work = std::move(work)](const Globals& globals) {
    return run_protected([&] { return work(globals); });
  });
}

int run(int argc, char** argv, const std::function<void(Command)>& add_commands) {
  CLI::App app("Signs with private keys that are not in RAM, and manages them.", "pudica");
  app.fallthrough();
  app.set_version_flag("--version", "pudica " PUDICA_VERSION, "Print the version and exit");
  Globals globals;
  Action chosen;
  add_globals({&app, &chosen}, globals);
  add_commands({&app, &chosen});
  app.footer(
      "The options above go with any command. `pudica COMMAND --help` explains one.\n"
      "A FILE of - is standard input. The exit status is 0, 1 for a failure, 2 for wrong usage.");

  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    return report(app, usage_error(explain(app, error)));
  }
  const Result<> done = chosen(globals);
  return done.ok() ? 0 : report(app, done.error());
}

}  // namespace pudica::cli
