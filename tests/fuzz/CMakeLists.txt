# libFuzzer needs clang, whatever compiles the rest, so these are custom commands. They instrument
# the parsers and take all else from the ordinary libraries. Only the target `fuzzers`
# builds them.
set(harness audit_log.cc backup.cc client_config.cc engine.cc fuzz.cc ioctl.cc key_file.cc main.cc
            memory_store.cc module.cc pkcs11_daemon.cc pkcs11_host.cc pkcs11_reply.cc
            pkcs11_template.cc samples.cc store.cc)
set(libraries pudica_keys pudica_key_files pudica_unseal pudica_envelope pudica_store pudica_store_replication pudica_signer pudica_proto pudica_base
              engine_rig)
set(includes ${PROJECT_SOURCE_DIR}/clients ${PROJECT_SOURCE_DIR}/daemon
             ${PROJECT_SOURCE_DIR}/kernel-helper ${PROJECT_SOURCE_DIR}/tests/unit/engine)
set(system_includes ${PROJECT_BINARY_DIR}/proto ${NSPR_INCLUDE_DIR})
set(definitions OPENSSL_SUPPRESS_DEPRECATED FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

# Never built: it shows the harness to clang-tidy.
add_library(fuzz_harness OBJECT EXCLUDE_FROM_ALL ${harness})
target_include_directories(fuzz_harness PRIVATE ${includes})
target_include_directories(fuzz_harness SYSTEM PRIVATE ${system_includes})
target_compile_definitions(fuzz_harness PRIVATE ${definitions})

set(clang clang++-22)
set(common_flags -O1 -gline-tables-only -fno-omit-frame-pointer -DNDEBUG)
set(sanitize -fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
set(watched ${sanitize} -fsanitize=fuzzer-no-link)
list(TRANSFORM includes PREPEND -I)
list(TRANSFORM system_includes PREPEND -isystem)
list(TRANSFORM definitions PREPEND -D)
set(cxx -std=c++20 -D_GLIBCXX_ASSERTIONS ${includes} ${system_includes} ${definitions}
        -DPUDICA_VERSION="0" -DPUDICA_VERSION_MAJOR=0 -DPUDICA_VERSION_MINOR=0 ${TOML_CFLAGS})

# Compiles `source` with the flags that follow, and adds the object to the list named `into`.
function(compile into source)
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
  string(MAKE_C_IDENTIFIER ${name} name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${clang} ${common_flags} ${ARGN} -MD -MF ${object}.d
            -c ${source} -o ${object}
    DEPENDS ${source} ${precompiled}
    DEPFILE ${object}.d
    COMMENT "Building ${name} for the fuzzer"
    COMMAND_EXPAND_LISTS VERBATIM)
  set(${into} ${${into}} ${object} PARENT_SCOPE)
endfunction()

# The same, for a file of the product. If faults/ has a script of its name, the control gets a copy
# that the script has edited.
macro(compile_product source)
  cmake_path(GET source FILENAME file)
  cmake_path(GET source PARENT_PATH folder)
  set(fault ${CMAKE_CURRENT_SOURCE_DIR}/faults/${file}.sed)
  if(EXISTS ${fault})
    add_custom_command(OUTPUT ${file} COMMAND sed -f ${fault} ${source} > ${file}
                       DEPENDS ${fault} ${source})
    compile(sound ${source} ${ARGN})
    compile(faulty ${CMAKE_CURRENT_BINARY_DIR}/${file} -iquote ${folder} ${ARGN})
  else()
    compile(objects ${source} ${ARGN})
  endif()
endmacro()

function(product_files variable)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB files CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${files} PARENT_SCOPE)
endfunction()

product_files(parsers
  clients/common/client_config.cc clients/pkcs11/entry/*.cc clients/pkcs11/rpc/*.cc
  clients/pkcs11/token/*.cc daemon/shared/base/text.cc daemon/shared/envelope/envelope.cc
  daemon/shared/key_files/foreign_formats.cc daemon/shared/secrets/input.cc daemon/shared/key_files/key_file.cc
  daemon/unseal/open_header.cc daemon/shared/key_files/pem.cc daemon/shared/key_types/*.cc
  daemon/unseal/slot.cc daemon/keys/key_row.cc
  daemon/shared/audit/format.cc daemon/shared/audit/verify.cc daemon/store/backup/*.cc
  daemon/store/core/*.cc daemon/store/anchors/*_head.cc daemon/store/tree/*.cc)
# pkcs11_daemon.cc stands in for the socket.
list(FILTER parsers EXCLUDE REGEX "/rpc/stream\\.cc$")
compile(precompiled ${CMAKE_CURRENT_SOURCE_DIR}/precompiled.h -xc++-header ${cxx} ${watched}
        -fpch-instantiate-templates)
foreach(source ${parsers})
  compile_product(${source} ${cxx} ${watched} -include-pch ${precompiled})
endforeach()

# What runs inside a step has keys in registers and a tiny stack, so it cannot be instrumented.
product_files(between_steps kernel-helper/engine/*.c kernel-helper/engine/algorithms/*.c
                            kernel-helper/engine/machine/*.c)
foreach(source ${between_steps})
  compile_product(${source} -xc ${watched})
endforeach()
set(inside_steps "$<FILTER:$<TARGET_OBJECTS:pudica_engine_parts>,INCLUDE,/portable/|/avx512/|\\.S\\.o$>")

# kernel/kernel.h has what the module needs of all the kernel's headers. As in the kernel, a
# caller's address may be any number.
foreach(header cpu cpuhotplug cred delay fs miscdevice module mutex nospec ptrace random
               sched/signal slab smp uaccess vmalloc)
  file(CONFIGURE OUTPUT empty/linux/${header}.h CONTENT "")
endforeach()
set(kernel -xc -I${CMAKE_CURRENT_BINARY_DIR}/empty ${includes}
           -include ${CMAKE_CURRENT_SOURCE_DIR}/kernel/kernel.h)
product_files(module kernel-helper/module/cpu.c kernel-helper/module/device.c
                     kernel-helper/module/master.c)
foreach(source ${module})
  compile_product(${source} ${kernel} ${watched} -fno-sanitize=alignment,null,pointer-overflow)
endforeach()
compile(objects ${CMAKE_CURRENT_SOURCE_DIR}/kernel/kernel.c ${kernel} ${sanitize})

# As one unit, which takes a fraction of the time.
list(TRANSFORM harness REPLACE ".+" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\0\"\n")
list(JOIN harness "" harness)
file(CONFIGURE OUTPUT harness.cc CONTENT "${harness}")
compile(objects ${CMAKE_CURRENT_BINARY_DIR}/harness.cc ${cxx} -O0 -fsanitize=address -Wall -Wextra -Wshadow
        -Wno-missing-field-initializers)

list(TRANSFORM libraries REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
function(link name)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${name})
  add_custom_command(
    OUTPUT ${program}
    COMMAND ${clang} ${sanitize} -fsanitize=fuzzer -o ${program} ${objects} ${ARGN} ${inside_steps}
            ${archives} -Wl,--wrap=argon2id_ctx,--wrap=nanosleep,-z,now,-z,noexecstack -largon2
            -lcrypto -lnghttp2 -lprotobuf -lssl ${TOML_LDFLAGS}
    DEPENDS ${objects} ${ARGN} ${inside_steps} ${libraries} pudica_engine_parts
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()
link(fuzz ${sound})
link(fuzz_control ${faulty})
add_custom_target(fuzzers DEPENDS ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz
                                  ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/fuzz_control)
add_dependencies(fuzzers pudica_proto)
