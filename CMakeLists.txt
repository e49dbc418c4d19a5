cmake_minimum_required(VERSION 3.25)
project(pudica VERSION 0.1.0 LANGUAGES C CXX ASM)

option(PUDICA_TESTS "Build the tests (needs GoogleTest)" OFF)
option(PUDICA_UNITY "Compile each folder as one unit, which takes half of the time" ON)
option(PUDICA_WERROR "Treat warnings as errors" OFF)
set(PUDICA_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  message(FATAL_ERROR "Pudica needs an x86-64 CPU with AES-NI, not ${CMAKE_SYSTEM_PROCESSOR}")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_COMPILE_WARNING_AS_ERROR ${PUDICA_WERROR})
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_compile_options(
  "$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wshadow;-Wformat=2>"
  "$<$<COMPILE_LANGUAGE:CXX>:-Wno-missing-field-initializers;-fstack-protector-strong>")
# GCC 12 reports both falsely, inside std::string, when it optimises.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wno-restrict;-Wno-maybe-uninitialized>")
endif()
# In a unity build GCC takes each source for a header, in which private types would be a mistake.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
add_compile_definitions($<$<COMPILE_LANGUAGE:CXX>:_GLIBCXX_ASSERTIONS>)
# Lazy binding saves the vector registers on the stack, so it is a leak as well as a risk.
add_link_options(LINKER:-z,now LINKER:-z,relro LINKER:-z,noexecstack LINKER:--as-needed)
# A folder is one object, and a program should hold only those parts of it that it calls.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-ffunction-sections;-fdata-sections>")
add_link_options(LINKER:--gc-sections)

# Each jump costs dearly in code that runs once for each call; docs/design/calls.md says why.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-fno-plt;-fno-semantic-interposition>")

# C code is never instrumented: all of it runs on threads that hold the master key.
if(PUDICA_SANITIZE)
  add_compile_options(
    "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${PUDICA_SANITIZE};-fno-sanitize-recover=all;-g1>")
  add_link_options(-fsanitize=${PUDICA_SANITIZE})
endif()

# A key thread may neither touch a vector register nor call into a library.
set(PUDICA_KEY_THREAD_FLAGS -ffreestanding -mgeneral-regs-only -fno-stack-protector)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(PkgConfig REQUIRED)

if(PUDICA_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_program(CCACHE ccache)
  if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    # With relative paths, every checkout shares the cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
  endif()
endif()

# Gives a target all the sources of this folder, and no others. They may be compiled as one unit, so
# private names must differ within a folder.
function(pudica_folder_sources target)
  file(GLOB sources CONFIGURE_DEPENDS *.c *.cc)
  target_sources(${target} PRIVATE ${sources})
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PUDICA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  # clang-tidy looks for its settings beside the unit.
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/.clang-tidy)
    configure_file(.clang-tidy .clang-tidy COPYONLY)
  endif()
endfunction()

# pudica_library(NAME [OBJECT] [PUBLIC libraries...] [PRIVATE libraries...]): this folder's library.
function(pudica_library name)
  cmake_parse_arguments(arg OBJECT "" "" ${ARGN})
  if(arg_OBJECT)
    add_library(${name} OBJECT)
  else()
    add_library(${name} STATIC)
  endif()
  pudica_folder_sources(${name})
  target_link_libraries(${name} ${arg_UNPARSED_ARGUMENTS})
endfunction()

foreach(folder proto kernel-helper/engine daemon clients/common clients/cli clients/pkcs11 deploy
        clients/peapods)
  add_subdirectory(${folder})
endforeach()
if(PUDICA_TESTS)
  add_subdirectory(tests)
endif()
