#include "store/backends/etcd_address.h"

#include <algorithm>

#include "shared/base/text.h"

namespace pudica::store {
namespace {

bool consists_of(std::string_view text, std::string_view punctuation) {
  return !text.empty() && std::ranges::all_of(text, [&](char letter) {
    return std::isalnum(static_cast<uint8_t>(letter)) != 0 ||
           punctuation.find(letter) != std::string_view::npos;
  });
}

bool is_member(std::string_view member) {
  const size_t colon = member.rfind(':');
  if (colon == std::string_view::npos) return false;
  const uint64_t port = parse_number(member.substr(colon + 1)).value_or(0);
  const std::string_view host = member.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  return port > 0 && port <= UINT16_MAX &&
         (bracketed ? consists_of(host.substr(1, host.size() - 2), ":.")
                    : consists_of(host, ".-_"));
}

}  // namespace

Result<EtcdAddress> parse_etcd_address(std::string_view url) {
  constexpr std::string_view kScheme = "etcd://";
  const std::string_view rest = url.starts_with(kScheme) ? url.substr(kScheme.size()) : "";
  const size_t slash = std::min(rest.find('/'), rest.size());
  std::string_view prefix = rest.substr(slash);
  while (prefix.ends_with('/')) prefix.remove_suffix(1);
  EtcdAddress address{split(rest.substr(0, slash), ','),
                      cat(prefix.empty() ? "/pudica" : prefix, "/")};
  if (std::ranges::all_of(address.members, is_member) && consists_of(address.prefix, "/.-_")) {
    return address;
  }
  return Error{Category::kInvalidArgument, "BAD_CONFIG",
               cat("must be etcd://HOST:PORT,...[/PREFIX], not ", quote(url))};
}

}  // namespace pudica::store
