#include "cli/core/json.h"

#include <algorithm>
#include <bit>

#include "shared/base/text.h"

namespace pudica::cli {

std::string json_text(const Json& value, int indent) {
  const std::string plain = value.dump(indent, ' ', false, Json::error_handler_t::replace);
  std::string escaped;
  for (std::string_view json = plain; !json.empty();) {
    const size_t size = std::max(1, std::countl_one(static_cast<uint8_t>(json[0])));
    const std::string_view character = json.substr(0, size);
    json.remove_prefix(character.size());
    if (character == "\n" || is_printable(character)) {
      escaped += character;
    } else {
      const std::string quoted = Json(character).dump(-1, ' ', true);
      escaped += quoted.substr(1, quoted.size() - 2);
    }
  }
  return escaped;
}

}  // namespace pudica::cli
