// An input is a caller's memory, which begins with a list of the ioctls to make on it.
#include <array>
#include <cerrno>

#include "module.h"

namespace pudica::fuzz {
namespace {

constexpr size_t kUserMemorySize = 0x10000;
constexpr std::array kErrors = {EEXIST, EFAULT, EINVAL, EKEYREJECTED, ENODEV, ENOTTY, EPROTO};

struct Ioctl {
  uint32_t command = 0;
  uint16_t address = 0;
  uint16_t cpu = 0;
};
using Ioctls = std::array<Ioctl, 4>;

void check_master_key() {
  const pudica_ioc_state state = module_state();
  if (state.cpus_with_key == 0) {
    require(bytes_of(state.master) == bytes_of(pudica_master_info{}), "a wiped key is forgotten");
    return;
  }
  const EngineKeys& engine = EngineKeys::get();
  const bool is_first = bytes_of(state.master.check) == bytes_of(engine.master.info().check);
  for (unsigned cpu = 0; cpu < MACHINE_CPUS; ++cpu) {
    require(holds_master(is_first ? engine.master : engine.next_master, cpu),
            "every CPU holds the key that the state names");
  }
}

bool run_ioctls(Input input) {
  Image image{std::string(input.rest())};
  image.bytes.resize(kUserMemorySize);
  wipe_module();
  bool all_succeeded = true;
  for (const Ioctl& each : image.read<Ioctls>(0)) {
    const std::string before = bytes_of(module_state());
    const long result = image.call(each.command, each.address, each.cpu % MACHINE_CPUS);
    require(result == 0 || std::ranges::count(kErrors, -result) == 1, "an error is a listed one");
    // A switch has happened even if its answer cannot be written.
    const bool may_change = (result == 0 && each.command != PUDICA_IOC_RUN) ||
                            (result == -EFAULT && each.command == PUDICA_IOC_SWITCH);
    require(may_change || bytes_of(module_state()) == before,
            "neither a job nor a failed call changes the master key");
    all_succeeded = all_succeeded && result == 0;
  }
  check_master_key();
  return all_succeeded;
}

Ioctl ioctl_of(uint32_t command, uint64_t address, uint16_t cpu = 0) {
  return {command, static_cast<uint16_t>(address), cpu};
}

Seeds ioctl_seeds() {
  const EngineKeys& engine = EngineKeys::get();
  reference::Random random(4);
  const auto seal = [&](const reference::Key& key) { return engine.master.seal(key, random); };
  const reference::Key ec = reference::Curve{PUDICA_SHAPE_P256}.plain(5);
  const std::string edwards = seal(reference::kEd25519.plain(5));
  const std::string next = seal(engine.next_master.as_next());
  const std::string message(PUDICA_MAC_INPUT_SIZE, 'm');
  const std::vector<std::vector<Job>> batches = {
      {{PUDICA_MAC, "", message}, {PUDICA_CHECK_MAC, "", message + std::string(16, 't')}},
      {{PUDICA_GENERATE, "", {PUDICA_SHAPE_P256}}},
      {{PUDICA_GENERATE, "", {PUDICA_SHAPE_RSA_2048}},
       {PUDICA_GENERATE, "", with_tag(first_ticket(PUDICA_SHAPE_RSA_2048))}},
      {{PUDICA_ECDSA, seal(ec), std::string(32, 'd')}},
      {{PUDICA_ECDSA, seal(reference::Curve{PUDICA_SHAPE_P521}.plain(5)), std::string(66, 1)},
       {PUDICA_GENERATE, "", {PUDICA_SHAPE_SECP256K1}}},
      // The second message needs a buffer of its own.
      {{PUDICA_EDDSA, edwards, std::string{1, 1, 'c'} + message},
       {PUDICA_EDDSA, edwards, std::string(PUDICA_INPUT_MAX + 1, 0)}},
      {{PUDICA_RSA, seal(reference::RsaKey::generate(random, 64, 64).plain()), std::string(16, 1)}},
      {{PUDICA_RESEAL, next, seal(ec)}},
      {{PUDICA_UNWRAP, seal(engine.plain_import_key()),
        engine.import_key.envelope_for(ec, random)}}};
  pudica_ioc_switch change{.version = PUDICA_ABI_VERSION};
  std::ranges::copy(next, change.record);

  Seeds seeds;
  const auto add_seed = [&](const auto& make_calls) {
    Image image{bytes_of(Ioctls{})};
    const Ioctl load = ioctl_of(PUDICA_IOC_LOAD, image.add_load(engine.master));
    const std::string calls = bytes_of(make_calls(image, load));
    seeds.push_back(image.bytes.replace(0, calls.size(), calls));
  };
  const std::string plain_request = bytes_of(pudica_ioc_cpu{.version = PUDICA_ABI_VERSION});
  for (const std::vector<Job>& jobs : batches) {
    add_seed([&](Image& image, Ioctl load) {
      return Ioctls{load, ioctl_of(PUDICA_IOC_RUN, image.add_run(jobs, engine.master.info()), 1),
                    load, ioctl_of(PUDICA_IOC_CPU, image.add(plain_request))};
    });
  }
  add_seed([&](Image& image, Ioctl load) {
    return Ioctls{load, ioctl_of(PUDICA_IOC_SWITCH, image.add(bytes_of(change))),
                  ioctl_of(PUDICA_IOC_RUN, image.add_run(batches[0], engine.next_master.info())),
                  ioctl_of(PUDICA_IOC_STATE, image.add(plain_request))};
  });
  add_seed([&](Image& image, Ioctl load) {
    const Ioctl wipe = ioctl_of(PUDICA_IOC_WIPE, image.add(plain_request));
    return Ioctls{load, wipe, ioctl_of(PUDICA_IOC_LOAD, image.add_load(engine.next_master)), wipe};
  });
  return seeds;
}

}  // namespace

Target ioctl_target() { return {ioctl_seeds, run_ioctls}; }

}  // namespace pudica::fuzz
