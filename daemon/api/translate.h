// Between the API's messages and the daemon's types, as far as several calls share them.
#pragma once

#include <string>
#include <string_view>

#include "api/methods.h"
#include "pudica/v1/keys.pb.h"

namespace pudica::api {

Result<> parse(std::string_view bytes, google::protobuf::Message& message);

// The first part of parse(), for bytes of the same type as `like`.
Result<> check_field_count(std::string_view bytes, const google::protobuf::Message& like);

Error malformed(const google::protobuf::Message& like);
Error unknown_value();

keys::KeyRef to_ref(const v1::KeyRef& ref);

void describe(const Protection& protection, v1::Protection& out);

// Makes a Method::answer of a function that fills in a response.
template <auto Handler>
struct Typed;

template <typename Request, typename Response,
          Result<> (*Handler)(Call&, const Request&, Response&)>
struct Typed<Handler> {
  static Result<std::string> answer(Call& call, std::string_view bytes) {
    Request request;
    Response response;
    PUDICA_TRY(parse(bytes, request));
    PUDICA_TRY(Handler(call, request, response));
    describe(call.parts.protection, *response.mutable_protection());
    return response.SerializeAsString();
  }
};

}  // namespace pudica::api
