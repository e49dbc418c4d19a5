#include "admin/engine_holder.h"

#include "shared/base/text.h"
#include "signer/errors.h"

namespace pudica::admin {
namespace {

struct Answers {
  std::vector<std::string> outputs;
  std::vector<pudica_status> statuses;
};

// No output of these operations is longer than its input.
Result<Answers> run_each(Signer& signer, pudica_operation operation, std::string_view key,
                         std::span<const std::string> inputs) {
  Answers answers{std::vector<std::string>(inputs.size()),
                  std::vector<pudica_status>(inputs.size())};
  std::vector<pudica_job> jobs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    answers.outputs[i].resize(inputs[i].size());
    jobs.push_back({.operation = operation,
                    .key_size = static_cast<uint32_t>(key.size()),
                    .input_size = static_cast<uint32_t>(inputs[i].size()),
                    .output_size = static_cast<uint32_t>(inputs[i].size()),
                    .key = byte_data(key),
                    .input = byte_data(inputs[i]),
                    .output = writable_data(answers.outputs[i])});
  }
  PUDICA_TRY(signer.run_jobs(jobs, answers.statuses));
  for (size_t i = 0; i < jobs.size(); ++i) answers.outputs[i].resize(jobs[i].output_size);
  return answers;
}

Result<std::vector<std::string>> all_or_nothing(Answers answers) {
  for (const pudica_status status : answers.statuses) {
    if (status != PUDICA_OK) return engine_error(status);
  }
  return std::move(answers.outputs);
}

}  // namespace

Result<std::vector<std::string>> EngineHolder::mac(Inputs inputs, std::string_view next_master) {
  return all_or_nothing(PUDICA_TRY(run_each(signer_, PUDICA_MAC, next_master, inputs)));
}

Result<std::vector<bool>> EngineHolder::check_mac(Inputs inputs) {
  const Answers answers = PUDICA_TRY(run_each(signer_, PUDICA_CHECK_MAC, {}, inputs));
  std::vector<bool> verdicts;
  for (const pudica_status status : answers.statuses) {
    if (status != PUDICA_OK && status != PUDICA_BAD_KEY) return engine_error(status);
    verdicts.push_back(status == PUDICA_OK);
  }
  return verdicts;
}

Result<std::vector<std::string>> EngineHolder::reseal(Inputs records,
                                                      std::string_view next_master) {
  return all_or_nothing(PUDICA_TRY(run_each(signer_, PUDICA_RESEAL, next_master, records)));
}

}  // namespace pudica::admin
