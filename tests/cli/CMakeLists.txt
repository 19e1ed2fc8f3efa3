# These run the program itself, as a user would.
oomlab_test(cli USES oomlab_repro nlohmann_json::nlohmann_json)
add_dependencies(test_cli oomlab)
