// RTM for one program: its transactions commit, or abort at seeded points and are rolled back.
#pragma once

#include <fstream>
#include <optional>
#include <random>
#include <set>
#include <string>

#include "rtm/model/footprint.h"
#include "rtm/model/residue.h"
#include "rtm/model/rollback.h"

namespace pudica::rtm {

struct Options {
  std::string log;
  std::string aborts;  // a file, read at each XBEGIN
  std::string needles;
  uint64_t seed = 1;
  bool trace = false;
};

// One transaction runs at a time. Other threads run on meanwhile, and see its writes.
class Model {
 public:
  Model(pid_t pid, Events& events, Options options);

  // Deals with a SIGTRAP, and lets the thread go on.
  void on_trap(pid_t id);

 private:
  struct Abort {
    uint32_t status;
    uint64_t address;   // before this instruction,
    uint64_t arrivals;  // when the thread has come to it so often; at XEND if it never does
  };
  // How a transaction ended.
  struct Ending {
    std::optional<uint32_t> abort_status;
    int signal = 0;  // to be delivered afterwards
  };

  void transact(Thread& thread);
  std::optional<Abort> choose_abort(uint64_t begin);
  std::optional<std::string> new_kind_of_step(uint64_t core);
  Ending run_to_end(Thread& thread, std::optional<Abort> abort, Footprint* footprint);
  void inspect(const char* moment, const Thread& thread, const Beginning& beginning,
               bool key_in_transit);
  void log(const std::string& line);

  Options options_;
  Events& events_;
  leak::ProcessMemory memory_;
  Code code_;
  FilePages file_pages_;
  std::optional<leak::Needles> needles_;
  std::mt19937_64 random_;
  std::set<std::string> seen_in_steps_;
  uint64_t pod_steps_ = 0;
  std::set<std::string> residue_logged_;
  std::ofstream log_;
};

}  // namespace pudica::rtm
