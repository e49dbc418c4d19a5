pudica_unit_test(daemon_test
  SOURCES approvals_test.cc concurrency_test.cc connections_test.cc grouping_test.cc
          lifecycle_test.cc quotas_test.cc rig.cc signer_test.cc
  LIBRARIES pudica_admin pudica_connections pudica_policy pudica_proto)
pudica_unit_test(wire_test SOURCES wire_test.cc LIBRARIES pudica_api pudica_proto)

add_executable(oaep_timing oaep_timing.cc)
target_link_libraries(oaep_timing PRIVATE pudica_schemes)
