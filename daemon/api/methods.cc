#include "api/methods.h"

#include <algorithm>

namespace pudica::api {

const Method& method_named(std::string_view name) {
  static const std::vector<Method> methods = [] {
    std::vector<Method> all;
    for (const auto& some : {use_methods(), key_methods(), certificate_methods(),
                             approval_methods(), status_methods(), store_methods()}) {
      all.insert(all.end(), some.begin(), some.end());
    }
    return all;
  }();
  const auto found = std::ranges::find(methods, name, &Method::name);
  return methods.at(found - methods.begin());
}

}  // namespace pudica::api
