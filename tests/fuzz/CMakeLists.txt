# With OOMLAB_FUZZ these are libFuzzer programs. Otherwise they are only compiled, so that they
# keep up with the code.
foreach(name log case snapshot onnx)
  if(OOMLAB_FUZZ)
    add_executable(fuzz_${name} ${name}_fuzzer.cpp)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
    target_compile_options(fuzz_${name} PRIVATE -O0)
    add_dependencies(tests fuzz_${name})
  endif()
  target_link_libraries(fuzz_${name} PRIVATE oomlab_report)
endforeach()
