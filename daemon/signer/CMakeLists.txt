pudica_library(pudica_signer PUBLIC pudica_engine pudica_key_types)
# The key thread may neither touch a vector register nor call into a library.
set_source_files_properties(key_thread.c PROPERTIES COMPILE_OPTIONS
                            "-ffreestanding;-mgeneral-regs-only;-fno-stack-protector")
