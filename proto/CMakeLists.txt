# pudica_proto holds the messages of every .proto file here. pudica_grpc adds the stubs of the
# services that are called from C++.
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET GLOBAL protobuf)
# By name, because pkg-config takes many seconds to walk gRPC's dependencies.
foreach(library grpc++ grpc gpr absl_synchronization absl_cord)
  find_library(${library}_LIBRARY ${library} REQUIRED)
  list(APPEND grpc_libraries ${${library}_LIBRARY})
endforeach()
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(out ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB_RECURSE protos CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
foreach(proto ${protos})
  string(REGEX REPLACE "\\.proto$" "" stem ${out}/${proto})
  set(outputs ${stem}.pb.cc ${stem}.pb.h)
  set(flags --cpp_out=${out})
  list(APPEND message_sources ${stem}.pb.cc)
  if(proto MATCHES "^(etcd/v3|pudica/v1/pudica)\\.proto$")
    list(APPEND outputs ${stem}.grpc.pb.cc ${stem}.grpc.pb.h)
    list(APPEND flags --grpc_out=${out} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN})
    list(APPEND service_sources ${stem}.grpc.pb.cc)
  endif()
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${PROTOC} ${flags} ${proto}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    DEPENDS ${protos})
endforeach()

add_library(pudica_proto STATIC ${message_sources})
target_include_directories(pudica_proto SYSTEM PUBLIC ${out})
target_link_libraries(pudica_proto PUBLIC PkgConfig::PROTOBUF)

add_library(pudica_grpc STATIC ${service_sources})
target_link_libraries(pudica_grpc PUBLIC pudica_proto ${grpc_libraries})

target_compile_options(pudica_proto PRIVATE -w)
target_compile_options(pudica_grpc PRIVATE -w)
