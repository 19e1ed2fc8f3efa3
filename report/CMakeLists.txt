oomlab_folder(report SUBFOLDERS documents html USES oomlab_repro nlohmann_json::nlohmann_json)
target_compile_definitions(oomlab_report PUBLIC OOMLAB_VERSION="${PROJECT_VERSION}")
