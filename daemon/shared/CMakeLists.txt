# All that clients may include. It needs nothing but OpenSSL, so that the PKCS#11 module can link it.
foreach(folder base key_types secrets envelope key_files audit)
  add_subdirectory(${folder})
endforeach()
