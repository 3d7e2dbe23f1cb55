// A bundle's files, checked against their hashes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "msa/model.hpp"

namespace msa {

struct HashedFile {
  std::string folder, name, sha256;

  std::string read() const;
  // For a file too large to hold twice, which ONNX Runtime reads for itself.
  std::filesystem::path checked_path() const;
};

std::optional<std::string> read_file(const std::filesystem::path& path);
Error damaged(const std::string& folder, const std::string& cause);

}  // namespace msa
