#include "api/reflection.h"

#include <google/protobuf/descriptor.pb.h>

#include <set>

#include "reflection/v1alpha.pb.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using Question = grpc::reflection::v1alpha::ServerReflectionRequest;
using Reflection = grpc::reflection::v1alpha::ServerReflectionResponse;

// It needs no role, and a look-up takes time by the square of a name's length.
constexpr size_t kMaxQuestion = 1024;

void set_error(Category category, std::string_view message, Reflection& answer) {
  answer.mutable_error_response()->set_error_code(static_cast<int>(category));
  answer.mutable_error_response()->set_error_message(std::string(message));
}

// The file, and then all that it imports.
void add_files(const FileDescriptor* first, Reflection& answer) {
  if (first == nullptr) {
    set_error(Category::kNotFound, "this server has no such file or symbol", answer);
    return;
  }
  std::vector<const FileDescriptor*> files{first};
  for (size_t next = 0; next < files.size(); ++next) {
    google::protobuf::FileDescriptorProto description;
    files[next]->CopyTo(&description);
    answer.mutable_file_descriptor_response()->add_file_descriptor_proto(
        description.SerializeAsString());
    for (int i = 0; i < files[next]->dependency_count(); ++i) {
      const FileDescriptor* imported = files[next]->dependency(i);
      if (std::ranges::find(files, imported) == files.end()) files.push_back(imported);
    }
  }
}

void look_up(const Question& question, const std::set<std::string>& services, Reflection& answer) {
  const DescriptorPool& pool = *DescriptorPool::generated_pool();
  switch (question.message_request_case()) {
    case Question::kFileByFilename:
      return add_files(pool.FindFileByName(question.file_by_filename()), answer);
    case Question::kFileContainingSymbol:
      return add_files(pool.FindFileContainingSymbol(question.file_containing_symbol()), answer);
    case Question::kFileContainingExtension:
      return add_files(nullptr, answer);  // proto3 has no extensions.
    case Question::kAllExtensionNumbersOfType:
      if (pool.FindMessageTypeByName(question.all_extension_numbers_of_type()) == nullptr) {
        return add_files(nullptr, answer);
      }
      return answer.mutable_all_extension_numbers_response()->set_base_type_name(
          question.all_extension_numbers_of_type());
    case Question::kListServices:
      for (const std::string& name : services) {
        answer.mutable_list_services_response()->add_service()->set_name(name);
      }
      return;
    case Question::MESSAGE_REQUEST_NOT_SET:
      return set_error(Category::kUnimplemented, "the request asks nothing", answer);
  }
}

std::string reflect(const std::string& request, const std::set<std::string>& services) {
  Reflection answer;
  Question question;
  if (request.size() > kMaxQuestion || !question.ParseFromString(request)) {
    set_error(Category::kInvalidArgument,
              cat("the request is malformed, or longer than ", kMaxQuestion, " bytes"), answer);
  } else {
    answer.set_valid_host(question.host());
    *answer.mutable_original_request() = question;
    look_up(question, services, answer);
  }
  return answer.SerializeAsString();
}

}  // namespace

void add_reflection(Endpoints& endpoints) {
  Endpoint& own = endpoints["/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"];
  std::set<std::string> services;
  for (const auto& [path, endpoint] : endpoints)
    services.insert(path.substr(1, path.rfind('/') - 1));
  own = {.many_requests = true,
         .many_responses = true,
         .handle = [services](Exchange& exchange, const std::string& request) {
           exchange.reply(reflect(request, services));
         }};
}

}  // namespace pudica::api
