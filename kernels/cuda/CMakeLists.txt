add_subdirectory(own)
