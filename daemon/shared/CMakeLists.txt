# All that clients may include. It needs nothing but OpenSSL, so that the PKCS#11 module can link it.
foreach(folder base secrets key_types envelope key_files audit key_thread)
  add_subdirectory(${folder})
endforeach()
