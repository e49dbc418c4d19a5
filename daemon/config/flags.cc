#include <getopt.h>

#include "config/config.h"
#include "shared/base/text.h"

namespace pudica::config {
namespace {

constexpr std::string_view kHelp = R"(Usage: pudicad --config FILE [OPTION]...
  or:  pudicad --dev DIR [OPTION]...
Serve signatures from private keys that are not in RAM.

Options:
  --config FILE        read settings from FILE (TOML) and FILE.d/*.toml; the options
                       below override them
  --dev DIR            keep everything in DIR, the passphrase too, and unseal at start
  --check-config       check the settings and the TLS files, and exit
  --backend NAME       where the master key lives: auto, kernel or user
  --engine NAME        auto, registers, avx512, avx2 or portable
  --cores LIST         the CPUs that sign, as in 0,2-3; all of them by default
  --require LIST       refuse to run without these: debug-registers, registers-only,
                       transactional; or none
  --transactions MODE  auto or off
  --metrics HOST:PORT  serve Prometheus metrics there
  --store PLACE        the key store: a file, or etcd://HOST:PORT,...[/PREFIX]
  --help               print this and exit
  --version            print the version and exit

SIGHUP reloads grants, quotas, approvals and [tls]. SIGTERM finishes the requests in flight
and stops.
)";

constexpr option kOptions[] = {
    {"config", required_argument},
    {"dev", required_argument},
    {"check-config", no_argument},
    {"backend", required_argument},
    {"engine", required_argument},
    {"cores", required_argument},
    {"require", required_argument},
    {"transactions", required_argument},
    {"metrics", required_argument},
    {"store", required_argument},
    {"help", no_argument, nullptr, 'h'},
    {"version", no_argument},
    {},
};

}  // namespace

Result<Flags> parse_flags(int argc, char** argv) {
  Flags flags;
  opterr = 0;
  for (int index = 0, found = 0;
       (found = getopt_long(argc, argv, "+:h", kOptions, &index)) != -1;) {
    if (found == ':') return bad_config(cat(argv[optind - 1], " needs a value"));
    if (found == '?') return bad_config(cat(quote(argv[optind - 1]), " is no option"));
    if (found == 'h') return Flags{.text_to_print = std::string(kHelp)};
    const std::string name = kOptions[index].name;
    if (name == "version") return Flags{.text_to_print = "pudicad " PUDICA_VERSION "\n"};
    if (name == "check-config") {
      flags.check_only = true;
    } else if (name == "config") {
      flags.config_file = optarg;
    } else if (name == "dev") {
      flags.dev_folder = optarg;
    } else {
      Config trial;
      const Result<> set = set_option(trial, name, optarg);
      if (!set.ok()) return bad_config(cat("--", name, " ", set.error().message));
      flags.options.emplace_back(name, optarg);
    }
  }
  if (optind < argc) return bad_config(cat(quote(argv[optind]), " is no option"));
  if (flags.config_file.empty() && flags.dev_folder.empty()) {
    return bad_config("give --config FILE, or --dev DIR to try Pudica out");
  }
  return flags;
}

}  // namespace pudica::config
