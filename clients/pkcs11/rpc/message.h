// Protobuf messages, by the numbers of field_numbers.h. They are encoded with protozero, because
// libprotobuf keeps one registry of messages for the whole process, which is the host's.
#pragma once

#include <cstdint>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "pkcs11/rpc/field_numbers.h"

namespace pudica::pkcs11 {

constexpr uint32_t number_of(auto constant) { return static_cast<uint32_t>(constant); }

// It takes the fields of one message, and no others.
template <typename Field>
class Message {
 public:
  Message& bytes(Field field, std::string_view value) {
    protozero::pbf_writer(encoded_).add_bytes(number_of(field), value.data(), value.size());
    return *this;
  }
  Message& bytes_if_set(Field field, const std::optional<std::string>& value) {
    return value ? bytes(field, *value) : *this;
  }
  Message& number(Field field, auto value) {
    protozero::pbf_writer(encoded_).add_uint32(number_of(field), number_of(value));
    return *this;
  }
  Message& numbers(Field field, const auto& values) {
    for (const auto value : values) number(field, value);
    return *this;
  }
  operator std::string_view() const { return encoded_; }

 private:
  std::string encoded_;
};

// Every value of a string, bytes or message field. protozero throws if the message is malformed.
std::vector<std::string> values_of(const std::string& message, auto field) {
  std::vector<std::string> values;
  protozero::pbf_reader reader(message);
  while (reader.next(number_of(field), protozero::pbf_wire_type::length_delimited)) {
    values.push_back(reader.get_bytes());
  }
  return values;
}

std::optional<std::string> value_if_set(const std::string& message, auto field) {
  std::vector<std::string> values = values_of(message, field);
  return values.empty() ? std::nullopt : std::optional(std::move(values.back()));
}

std::string value_of(const std::string& message, auto field) {
  return value_if_set(message, field).value_or("");
}

// For an enum or a bool.
bool has_number(const std::string& message, auto field, auto value) {
  protozero::pbf_reader reader(message);
  return reader.next(number_of(field), protozero::pbf_wire_type::varint) &&
         reader.get_uint32() == number_of(value);
}

}  // namespace pudica::pkcs11
