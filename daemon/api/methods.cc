#include "api/methods.h"

#include <algorithm>

namespace pudica::api {

const Method* find_method(std::string_view name) {
  static const std::vector<Method> methods = [] {
    std::vector<Method> all;
    for (const auto& some : {use_methods(), key_methods(), status_methods(), store_methods()}) {
      all.insert(all.end(), some.begin(), some.end());
    }
    return all;
  }();
  const auto found = std::ranges::find(methods, name, &Method::name);
  return found == methods.end() ? nullptr : &*found;
}

}  // namespace pudica::api
