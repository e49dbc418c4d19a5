pudica_unit_test(base_test SOURCES duration_test.cc fair_queue_test.cc LIBRARIES pudica_base)
