oomlab_folder(repro SUBFOLDERS logs logs/text logs/readers advice rebuild
              USES oomlab_harness PkgConfig::RE2 PkgConfig::LIBARCHIVE nlohmann_json::nlohmann_json)
