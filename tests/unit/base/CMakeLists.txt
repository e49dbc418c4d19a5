pudica_unit_test(base_test SOURCES fair_queue_test.cc LIBRARIES pudica_base)
