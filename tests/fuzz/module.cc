#include "module.h"

namespace pudica::fuzz {

const EngineKeys& EngineKeys::get() {
  static const EngineKeys keys = [] {
    reference::Random random(1);
    return EngineKeys{{reference::random_bytes(random, PUDICA_MASTER_KEY_SIZE), 1},
                      {reference::random_bytes(random, PUDICA_MASTER_KEY_SIZE), 2},
                      reference::RsaKey::generate(random, 1536, 1536)};
  }();
  return keys;
}

reference::Key EngineKeys::plain_import_key() const {
  static const reference::Key numbers = import_key.plain();
  return {numbers.shape, numbers.public_part, numbers.private_part, PUDICA_PURPOSE_IMPORT_KEY};
}

uint64_t Image::add(std::string_view more) {
  bytes += more;
  return bytes.size() - more.size();
}

uint64_t Image::add_load(const reference::MasterKey& master) {
  pudica_ioc_load load{.version = PUDICA_ABI_VERSION, .master = master.info()};
  std::ranges::copy(master.key, load.key);
  return add(bytes_of(load));
}

// The outputs lie well past the end of the image, which the caller extends.
uint64_t Image::add_run(const std::vector<Job>& jobs, const pudica_master_info& master,
                        uint32_t step_us) {
  constexpr uint64_t kOutputs = 0x8000;
  std::string list;
  for (const Job& job : jobs) {
    list += bytes_of(pudica_ioc_job{.operation = job.operation,
                                    .key_size = static_cast<uint32_t>(job.key.size()),
                                    .input_size = static_cast<uint32_t>(job.input.size()),
                                    .output_size = PUDICA_OUTPUT_MAX,
                                    .key = add(job.key),
                                    .input = add(job.input),
                                    .output = std::max<uint64_t>(kOutputs, 2 * bytes.size())});
  }
  static const uint32_t features = module_state().features;
  const uint32_t engine = step_us % 2 == 1 ? pudica_best_engine(features) : PUDICA_ENGINE_PORTABLE;
  return add(bytes_of(pudica_ioc_run{.version = PUDICA_ABI_VERSION,
                                     .count = static_cast<uint32_t>(jobs.size()),
                                     .jobs = add(list),
                                     .master = master,
                                     .settings = {.engine = engine,
                                                  .features = features,
                                                  .step_us = step_us,
                                                  .abort_limit = PUDICA_DEFAULT_ABORT_LIMIT}}));
}

long Image::call(uint32_t command, uint64_t address, unsigned cpu) {
  [[maybe_unused]] static const bool booted = (machine_boot(), true);
  return machine_ioctl(cpu, command, address, {bytes.data(), bytes.size()});
}

pudica_ioc_state module_state() {
  Image image{bytes_of(pudica_ioc_state{.version = PUDICA_ABI_VERSION})};
  require(image.call(PUDICA_IOC_STATE, 0) == 0, "the module tells its state");
  return image.read<pudica_ioc_state>(0);
}

void wipe_module() {
  Image image{bytes_of(pudica_ioc_wipe{.version = PUDICA_ABI_VERSION})};
  require(image.call(PUDICA_IOC_WIPE, 0) == 0, "the module wipes its key");
}

void load_module(const reference::MasterKey& master) {
  wipe_module();
  Image image;
  require(image.call(PUDICA_IOC_LOAD, image.add_load(master)) == 0, "the module takes a key");
}

JobOutcome outcome_of(const Job& job, uint32_t step_us, unsigned cpu) {
  Image image;
  const uint64_t batch = image.add_run({job}, module_state().master, step_us);
  const uint64_t address = image.read<pudica_ioc_run>(batch).jobs;
  const uint64_t output = image.read<pudica_ioc_job>(address).output;
  image.bytes.resize(output + PUDICA_OUTPUT_MAX);
  require(image.call(PUDICA_IOC_RUN, batch, cpu) == 0, "a well-formed batch runs");

  const auto done = image.read<pudica_ioc_job>(address);
  require(done.status <= PUDICA_FAULT, "only its key or input makes a job fail");
  if (done.status == PUDICA_OK) return {PUDICA_OK, image.bytes.substr(output, done.output_size)};
  require(done.output_size == 0 && image.bytes.substr(output) == std::string(PUDICA_OUTPUT_MAX, 0),
          "a job that fails gives nothing");
  return {static_cast<pudica_status>(done.status)};
}

std::optional<std::string> run_job(const Job& job, uint32_t step_us, unsigned cpu) {
  const JobOutcome outcome = outcome_of(job, step_us, cpu);
  if (outcome.status != PUDICA_OK) return std::nullopt;
  return outcome.output;
}

bool holds_master(const reference::MasterKey& master, unsigned cpu) {
  const std::string message(PUDICA_MAC_INPUT_SIZE, 'm');
  const std::string keys =
      reference::derive(master.key, PUDICA_LABEL_STORE_MAC, std::string(PUDICA_IDENTIFIER_SIZE, 0));
  return run_job({PUDICA_MAC, "", message}, PUDICA_DEFAULT_STEP_US, cpu) ==
         reference::cmac(keys.substr(PUDICA_MASTER_KEY_SIZE), message);
}

std::optional<reference::Curve> curve_of(pudica_shape shape) {
  const auto* found = std::ranges::find(reference::kCurves, shape, &reference::Curve::shape);
  return found == reference::kCurves.end() ? std::nullopt : std::optional(*found);
}

std::string first_ticket(pudica_shape shape) {
  constexpr size_t kEpochOffset = 16;
  std::string ticket(kEpochOffset, 0);
  ticket[0] = static_cast<char>(shape);
  ticket += bytes_of(EngineKeys::get().master.epoch);
  ticket.resize(PUDICA_TICKET_SIZE - PUDICA_TAG_SIZE);
  return ticket;
}

std::string with_tag(const std::string& ticket) {
  const std::string keys = reference::derive(EngineKeys::get().master.key, PUDICA_LABEL_TICKET,
                                             std::string(PUDICA_IDENTIFIER_SIZE, 0));
  return ticket + reference::cmac(keys.substr(PUDICA_MASTER_KEY_SIZE), ticket);
}

bool signs_as(const std::string& record, const reference::Key& plain) {
  using reference::Number;
  if (const auto curve = curve_of(plain.shape)) {
    reference::Random random(5);
    const std::string input = curve->random_input(random);
    const auto signature = run_job({curve->operation(), record, input});
    return signature && curve->verifies(plain, input, *signature);
  }
  const size_t half = plain.public_part.size() / 2;
  const Number n = Number::from_little_endian(plain.public_part.substr(0, half));
  const Number e = Number::from_little_endian(plain.public_part.substr(half));
  if (n.size() == 0) return false;
  const Number message = Number::from_big_endian(std::string(n.size() - 1, 'm'));
  const auto signature = run_job({PUDICA_RSA, record, message.big_endian(n.size())});
  return signature && Number::from_big_endian(*signature).power(e, n) == message;
}

}  // namespace pudica::fuzz
