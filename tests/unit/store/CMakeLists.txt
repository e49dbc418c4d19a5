pudica_unit_test(store_test
  SOURCES backup_test.cc crash_test.cc failure_test.cc lost_answer_test.cc malformed_test.cc
          refusal_test.cc repeated_generator_test.cc rig.cc rotation_test.cc rows_test.cc
          shared_test.cc tamper_test.cc
  LIBRARIES pudica_admin pudica_envelope pudica_proto pudica_store_backup)

add_test(NAME store_crash_test COMMAND store_test --gtest_filter=Crash.*)
set_tests_properties(store_crash_test PROPERTIES LABELS long ENVIRONMENT PUDICA_LONG_TESTS=1)
