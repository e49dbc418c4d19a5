set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# pudica_unit_test(NAME SOURCES files... LIBRARIES targets... [LONG])
# A GoogleTest program that ctest runs. A LONG one runs only under `tests/run --all`.
function(pudica_unit_test name)
  cmake_parse_arguments(arg "LONG" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} ${arg_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${PUDICA_UNITY} UNITY_BUILD_BATCH_SIZE 0)
  # Optimising a test takes longer than running it.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gtest_main)
  add_test(NAME ${name} COMMAND ${name} --gtest_brief=1 WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  if(arg_LONG)
    set_tests_properties(${name} PROPERTIES LABELS long)
  endif()
endfunction()

# Every folder below this one that has a CMakeLists.txt is part of the test build.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt)
foreach(list ${lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
