pudica_unit_test(observe_test SOURCES audit_history_test.cc audit_log_test.cc audit_verify_test.cc
                                      bounds_test.cc
                 LIBRARIES pudica_observe)
pudica_unit_test(doctor_test SOURCES doctor_test.cc LIBRARIES pudica_cli_doctor)
