add_library(pudica_key_files STATIC foreign_formats.cc key_file.cc pem.cc)
target_link_libraries(pudica_key_files PUBLIC pudica_secrets)
