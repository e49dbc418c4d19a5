// What the compiler knows of one source file. It travels in the object, so that the linker can
// check the whole program.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace pudica::peapods {

inline constexpr std::string_view kFactsSection = ".pudica.facts";

// Objects hold these letters.
enum class Kind : char {
  kDefined = 'd',  // the subject is a function with clones, or a variable that other files can name
  kPod = 'p',
  kSecret = 's',
  kAllowed = 'a',         // by PUDICA_POD_ALLOW
  kCalls = 'c',           // the subject calls the object
  kObstacle = 'o',        // the subject does what no pod can, and the object says what
  kStores = 'w',          // the subject may store a secret in the object, a variable
  kUses = 'u',            // ordinary code uses the subject, a variable that another file defines
  kTakenForPod = 'P',     // the subject is marked where it is declared, and another file defines it
  kTakenForSecret = 'S',  // likewise
};

// A static name ends with this and a tag of its file.
inline constexpr char kFileTag = '#';

struct Fact {
  Kind kind;
  std::string subject;
  std::string object;
  std::string place;  // FILE:LINE:COLUMN
};

using Facts = std::vector<Fact>;

// The encodings of several files may be joined.
std::string encode(const Facts& facts);
Facts decode(std::string_view bytes);

// As the source spells it, in quotes.
std::string quoted_name(std::string_view name);

}  // namespace pudica::peapods
