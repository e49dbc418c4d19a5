// How a command declares its arguments. It keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shared/base/result.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace pudica::cli {

// What any command may be given.
struct Globals {
  bool json = false;
  std::string client_config;
  std::string endpoint;
  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  std::string timeout;
};

using Action = std::function<Result<>(const Globals&)>;

// The program ends with status 2 after this error.
Error usage_error(std::string message);

class Option {
 public:
  explicit Option(CLI::Option* option) : option_(option) {}

  Option required();
  Option placeholder(const std::string& name);  // for the value, in the help
  Option choices(const std::vector<std::string>& values);
  Option excludes(Option other);
  Option several();  // A list's option takes all the values that follow it.

 private:
  CLI::Option* option_;
};

template <typename T>
struct Range {
  T low;
  T high;
};

// `names` is "-o,--output" for an option and "FILE" for a positional argument. A target must last
// until the action has run: keep targets in a shared_ptr that the action holds. A target's value
// beforehand is the default.
class Command {
 public:
  Command(CLI::App* app, Action* chosen) : app_(app), chosen_(chosen) {}

  // Makes the subcommand, or finds it if another file has made it.
  Command command(const std::string& name, const std::string& summary = {});
  Command& details(const std::string& text);  // for the end of the help

  Option flag(const std::string& names, bool& target, const std::string& help);
  Option option(const std::string& names, std::string& target, const std::string& help);
  Option option(const std::string& names, std::optional<std::string>& target,
                const std::string& help);
  Option option(const std::string& names, std::vector<std::string>& target,
                const std::string& help);
  // A number in decimal. Target is uint32_t, uint64_t or double, or an optional one of those.
  template <typename Target>
  Option number(const std::string& names, Target& target, Range<double> range,
                const std::string& help);

  void action(Action work);
  // For work on plaintext secrets: see run_protected.
  void secret_action(Action work);

 private:
  CLI::App* app_;
  Action* chosen_;
};

// Parses the command line, runs the chosen action and returns the exit status.
int run(int argc, char** argv, const std::function<void(Command)>& add_commands);

}  // namespace pudica::cli
