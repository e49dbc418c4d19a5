#include "peapods/facts/checks.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include <deque>
#include <map>
#include <set>

#include "peapods/runtime/library.h"

namespace pudica::peapods {
namespace {

using Names = std::set<std::string>;

Names subjects_of(const Facts& facts, Kind kind) {
  Names names;
  for (const Fact& fact : facts) {
    if (fact.kind == kind) names.insert(fact.subject);
  }
  return names;
}

bool runtime_provides(const std::string& name) {
#define PUDICA_NAME(name, replacement) #name,
  static const Names provided{PUDICA_POD_LIBRARY(PUDICA_NAME)};
#undef PUDICA_NAME
  return provided.contains(name);
}

// The functions that pods reach, each with the shortest way there.
class Reach {
 public:
  explicit Reach(const Facts& facts) : allowed_(subjects_of(facts, Kind::kAllowed)) {
    std::multimap<std::string, std::string> callees;
    for (const Fact& fact : facts) {
      if (fact.kind == Kind::kCalls) callees.emplace(fact.subject, fact.object);
    }
    std::deque<std::string> waiting;
    for (const std::string& pod : subjects_of(facts, Kind::kPod)) {
      ways_.emplace(pod, "pod " + quoted_name(pod));
      waiting.push_back(pod);
    }
    for (; !waiting.empty(); waiting.pop_front()) {
      const auto [first, last] = callees.equal_range(waiting.front());
      for (auto call = first; call != last; ++call) {
        const std::string& callee = call->second;
        if (is_excused(callee) || ways_.contains(callee)) continue;
        ways_.emplace(callee, ways_.at(call->first) + " -> " + quoted_name(callee));
        waiting.push_back(callee);
      }
    }
  }

  // Null if no pod reaches the function.
  [[nodiscard]] const std::string* way_to(const std::string& function) const {
    const auto found = ways_.find(function);
    return found == ways_.end() ? nullptr : &found->second;
  }

  [[nodiscard]] bool is_excused(const std::string& name) const {
    const std::string plain = name.substr(0, name.find(kFileTag));
    // Clang calls a function's static variable FUNCTION.VARIABLE.
    return runtime_provides(name) || allowed_.contains(plain.substr(plain.rfind('.') + 1));
  }

 private:
  Names allowed_;
  std::map<std::string, std::string> ways_;
};

}  // namespace

bool in_c_library(const std::string& name) {
  static void* const library = dlopen(LIBM_SO, RTLD_LAZY);  // It depends on the C library.
  return library != nullptr && dlsym(library, name.c_str()) != nullptr;
}

void check_what_pods_reach(const Facts& facts, const std::function<bool(const Fact&)>& is_foreign,
                           Report& report) {
  const Reach reach(facts);
  const Names defined = subjects_of(facts, Kind::kDefined);
  for (const Fact& fact : facts) {
    const std::string* way = reach.way_to(fact.subject);
    if (way == nullptr) continue;
    if (fact.kind == Kind::kObstacle) {
      report.error(fact.place, *way + " " + fact.object + ", which no pod can");
    } else if (fact.kind == Kind::kCalls && !defined.contains(fact.object) &&
               !reach.is_excused(fact.object) && is_foreign(fact)) {
      report.error(fact.place,
                   *way + " calls " + quoted_name(fact.object) +
                       ", which pudica-cc did not compile; move the call out of the pod, "
                       "or see PUDICA_POD_ALLOW if it is never made");
    }
  }
}

void check_what_pods_store(const Facts& facts, Report& report) {
  const Reach reach(facts);
  Names passed = subjects_of(facts, Kind::kSecret);
  for (const Fact& fact : facts) {
    const std::string* way = reach.way_to(fact.subject);
    if (way == nullptr || fact.kind != Kind::kStores || reach.is_excused(fact.object)) continue;
    if (!passed.insert(fact.object).second) continue;
    report.warning(fact.place, *way + " may store in " + quoted_name(fact.object) +
                                   ", which is ordinary memory; mark it PUDICA_SECRET, or see "
                                   "PUDICA_POD_ALLOW if it gets nothing secret");
  }
}

void check_declarations(const Facts& facts, Report& report) {
  const Names secrets = subjects_of(facts, Kind::kSecret);
  const Names defined = subjects_of(facts, Kind::kDefined);
  const Names pods = subjects_of(facts, Kind::kPod);
  for (const Fact& fact : facts) {
    const auto expect = [&](const Names& marked, const char* mark) {
      if (!defined.contains(fact.subject) || marked.contains(fact.subject)) return;
      report.error(fact.place, quoted_name(fact.subject) + " is declared with " + mark +
                                   " here, but defined without it");
    };
    if (fact.kind == Kind::kTakenForPod) expect(pods, "PUDICA_POD");
    if (fact.kind == Kind::kTakenForSecret) expect(secrets, "PUDICA_SECRET");
    if (fact.kind == Kind::kUses && secrets.contains(fact.subject)) {
      report.error(fact.place, used_outside_a_pod("secret " + quoted_name(fact.subject)));
    }
  }
}

std::string used_outside_a_pod(const std::string& secret) {
  return secret +
         " is used outside a pod; mark this function PUDICA_POD, or only pass the address to a pod";
}

}  // namespace pudica::peapods
