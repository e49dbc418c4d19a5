find_library(ZYDIS Zydis REQUIRED)

# It asks the engine what this CPU offers, and runs nothing else of it.
add_executable(rtm_model
  model/code.cc model/footprint.cc model/main.cc model/model.cc model/residue.cc model/rollback.cc
  model/thread.cc)
target_link_libraries(rtm_model PRIVATE leak_scanner pudica_engine ${ZYDIS})

add_executable(engine_driver engine_driver.cc)
target_include_directories(engine_driver PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(engine_driver PRIVATE pudica_engine Threads::Threads)
