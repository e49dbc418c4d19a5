add_library(engine_rig STATIC reference.cc rig.cc)
target_include_directories(engine_rig PUBLIC . ${PROJECT_SOURCE_DIR}/kernel-helper)
target_link_libraries(engine_rig PUBLIC OpenSSL::Crypto)

pudica_unit_test(engine_test
  SOURCES ecdsa_test.cc rsa_test.cc sealing_test.cc steps_test.cc
  LIBRARIES engine_rig pudica_engine_testing)
