file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(oomlab ${sources})
target_link_libraries(oomlab PRIVATE oomlab_jobs CLI11::CLI11)
oomlab_export_headers(oomlab PRIVATE cli)
oomlab_warnings(oomlab)
add_dependencies(oomlab modules)
# CLI11 is slow to optimise, and nothing here is hot.
target_compile_options(oomlab PRIVATE -O1)
set_target_properties(oomlab PROPERTIES UNITY_BUILD_BATCH_SIZE 0)
