add_library(pudica_audit_format STATIC format.cc verify.cc)
target_link_libraries(pudica_audit_format PUBLIC pudica_base)
