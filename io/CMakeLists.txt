oomlab_folder(io USES oomlab_core tomlplusplus::tomlplusplus)

# Everything under configs/ is built into the program.
file(GLOB_RECURSE configs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/configs
     ${PROJECT_SOURCE_DIR}/configs/*.toml)
set(entries "")
foreach(config ${configs})
  set(path ${PROJECT_SOURCE_DIR}/configs/${config})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} text)
  string(APPEND entries "{\"${config}\", R\"config(${text})config\"},\n")
endforeach()
file(CONFIGURE OUTPUT builtin_configs.inc CONTENT "@entries@" @ONLY)
target_include_directories(oomlab_io PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
