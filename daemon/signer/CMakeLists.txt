add_library(pudica_signer STATIC backend.cc errors.cc kernel_helper.cc key_thread.c
                                 settings.cc signer.cc user_helper.cc)
target_link_libraries(pudica_signer PUBLIC pudica_base pudica_engine)
# The key thread may neither touch a vector register nor call into a library.
set_source_files_properties(key_thread.c PROPERTIES COMPILE_OPTIONS
                            "-ffreestanding;-mgeneral-regs-only;-fno-stack-protector")
