# Only the target `fuzzers` builds any of this. The parsers are compiled again, instrumented, and all
# else comes from the ordinary libraries. Where a function is defined twice, the linker takes the
# first: a planted fault before the instrumented code, and that before a library's.

# libFuzzer needs clang, whatever compiles the rest.
set(with_clang env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/with-clang)
foreach(tool C_COMPILER CXX_COMPILER CXX_LINKER)
  set(CMAKE_${tool}_LAUNCHER ${with_clang})
endforeach()
set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)

add_library(fuzz_settings INTERFACE)
target_link_libraries(fuzz_settings INTERFACE
  engine_rig pudica_admin pudica_api pudica_client_common pudica_config pudica_grpc pudica_key_files
  PkgConfig::TOML nghttp2 OpenSSL::SSL)
target_include_directories(fuzz_settings SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/proto ${NSPR_INCLUDE_DIR})
target_compile_definitions(fuzz_settings INTERFACE PUDICA_VERSION_MAJOR=0 PUDICA_VERSION_MINOR=0)
target_compile_options(fuzz_settings INTERFACE -w -g1 -fno-omit-frame-pointer $<$<COMPILE_LANGUAGE:C>:-xc>)

set(sanitize -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
# Interposition keeps a function from being inlined into its unit, where no fault could replace it.
set(instrument -O1 ${sanitize} -fsanitize=fuzzer-no-link -fsemantic-interposition)

# add_objects(LIST NAME SOURCES files... FLAGS flags...): compiles the files, C++ as one unit, and
# adds the objects to the list.
macro(add_objects list name)
  cmake_parse_arguments(part "" "" "SOURCES;FLAGS" ${ARGN})
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${part_SOURCES})
  target_link_libraries(${name} PRIVATE fuzz_settings)
  target_compile_options(${name} PRIVATE ${part_FLAGS})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  if("${part_SOURCES}" MATCHES "\\.cc$")
    set_target_properties(${name} PROPERTIES UNITY_BUILD ${PUDICA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  endif()
  list(APPEND ${list} $<TARGET_OBJECTS:${name}>)
endmacro()

# instrument(FOLDER FILES patterns... [FLAGS flags...]): adds files of the product to `objects`. If
# faults/ has a script of a file's name, a copy that the script has edited is added to `faults`.
macro(instrument folder)
  cmake_parse_arguments(arg "" "" "FILES;FLAGS" ${ARGN})
  string(MAKE_C_IDENTIFIER fuzz_${folder} unit)
  list(TRANSFORM arg_FILES PREPEND ${PROJECT_SOURCE_DIR}/${folder}/)
  file(GLOB sources CONFIGURE_DEPENDS ${arg_FILES})
  add_objects(objects ${unit} SOURCES ${sources} FLAGS ${instrument} ${arg_FLAGS})
  foreach(source ${sources})
    cmake_path(GET source FILENAME file)
    cmake_path(GET source PARENT_PATH home)
    set(script ${CMAKE_CURRENT_SOURCE_DIR}/faults/${file}.sed)
    if(EXISTS ${script})
      add_custom_command(OUTPUT ${file} COMMAND sed -f ${script} ${source} > ${file}
                         DEPENDS ${script} ${source})
      # With dead stripping, the linker takes the globals of the two copies for the same.
      add_objects(faults ${unit}_${file} SOURCES ${CMAKE_CURRENT_BINARY_DIR}/${file}
                  FLAGS ${instrument} ${arg_FLAGS} -iquote${home}
                        -fno-sanitize-address-globals-dead-stripping)
    endif()
  endforeach()
endmacro()

file(GLOB harness CONFIGURE_DEPENDS *.cc)
add_objects(objects fuzz_harness SOURCES ${harness} FLAGS -O0 -fsanitize=address)
target_compile_definitions(fuzz_harness PRIVATE OPENSSL_SUPPRESS_DEPRECATED
                                                FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
# For clang-tidy.
set_target_properties(fuzz_harness PROPERTIES EXPORT_COMPILE_COMMANDS ON)

foreach(folder clients/common clients/common/http2
               clients/pkcs11/entry clients/pkcs11/rpc clients/pkcs11/token
               daemon/config daemon/keys/schemes daemon/shared/audit daemon/shared/key_files
               daemon/shared/key_types
               daemon/store/backup daemon/store/core daemon/store/tree)
  instrument(${folder} FILES *.cc)
endforeach()
instrument(clients/cli/softhsm FILES contents.cc object_file.cc token_key.cc)
instrument(daemon/admin FILES control_server.cc master_key.cc slot_changes.cc)
instrument(daemon/api FILES certificate_calls.cc key_calls.cc sign_requests.cc translate.cc
                            use_calls.cc)
instrument(daemon/keys FILES certificate_store.cc checks.cc key_row.cc)
instrument(daemon/shared FILES base/text.cc base/toml_depth.cc envelope/envelope.cc secrets/input.cc)
instrument(daemon/store FILES anchors/*_head.cc backends/etcd_backend.cc next_header.cc
                              replication/ancestry.cc replication/replicated_head.cc)
instrument(daemon/unseal FILES base32.cc open_header.cc packet_socket.cc quorum.cc shamir.cc share.cc
                               slot.cc)
instrument(clients/cli/agent FILES certificates.cc protocol.cc)

# Of these libraries only a part is compiled again. The rest must call that part, and not its own.
foreach(library admin api base envelope keys secrets store store_anchors store_backends
                store_replication unseal)
  target_compile_options(pudica_${library} PRIVATE -fsemantic-interposition)
endforeach()

# These two are part of pudicad itself, and of no library.
add_objects(objects fuzz_node FLAGS -O0 SOURCES ${PROJECT_SOURCE_DIR}/daemon/node.cc
                                                ${PROJECT_SOURCE_DIR}/daemon/reloader.cc)

# What runs inside a step has keys in registers and a tiny stack, so it cannot be instrumented.
instrument(kernel-helper/engine FILES *.c algorithms/*.c machine/*.c)
set(inside_steps
    "$<FILTER:$<TARGET_OBJECTS:pudica_engine_parts>,INCLUDE,/portable/|/avx512/|/avx2/|\\.S\\.o$>")

# kernel/kernel.h has what the module needs of all the kernel's headers. As in the kernel, a
# caller's address may be any number.
foreach(header cpu cpuhotplug cred delay fs miscdevice module mutex nospec ptrace random
               sched/signal slab smp uaccess vmalloc)
  file(CONFIGURE OUTPUT empty/linux/${header}.h CONTENT "")
endforeach()
set(kernel -I${CMAKE_CURRENT_BINARY_DIR}/empty -include${CMAKE_CURRENT_SOURCE_DIR}/kernel/kernel.h)
instrument(kernel-helper/module FILES cpu.c device.c master.c
           FLAGS ${kernel} -fno-sanitize=alignment,null,pointer-overflow)
add_objects(objects fuzz_kernel SOURCES kernel/kernel.c FLAGS -O1 ${kernel} ${sanitize})

function(add_fuzzer name)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN} ${inside_steps})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE fuzz_settings)
  target_link_options(${name} PRIVATE ${sanitize} -fsanitize=fuzzer
                      LINKER:--allow-multiple-definition,--wrap=argon2id_ctx,--wrap=nanosleep)
endfunction()
add_fuzzer(fuzz ${objects})
add_fuzzer(fuzz_control ${faults} ${objects})
add_custom_target(fuzzers DEPENDS fuzz fuzz_control)
