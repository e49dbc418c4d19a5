# One static library for each layer. A layer links only those after it in a request's way.
foreach(layer common signer store custody keys observe policy api)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${layer}/CMakeLists.txt)
    add_subdirectory(${layer})
  endif()
endforeach()
