#include "files.hpp"

#include <openssl/evp.h>

#include <cstdio>
#include <fstream>
#include <memory>

namespace msa {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBlock = 1 << 20;

class Sha256 {
 public:
  Sha256() {
    if (!state_ || !EVP_DigestInit_ex(state_.get(), EVP_sha256(), nullptr)) throw Error("OpenSSL cannot compute SHA-256.");
  }

  void add(const char* bytes, std::size_t count) { EVP_DigestUpdate(state_.get(), bytes, count); }

  std::string hex() {
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    EVP_DigestFinal_ex(state_.get(), digest, &length);
    char text[2 * EVP_MAX_MD_SIZE + 1] = "";
    for (unsigned index = 0; index < length; ++index) std::snprintf(text + 2 * index, 3, "%02x", digest[index]);
    return text;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> state_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

fs::path path_of(const HashedFile& file) {
  if (file.name.find_first_of("/\\:") != std::string::npos) throw damaged(file.folder, "it names " + file.name + ", outside its folder");
  const fs::path path = fs::u8path(file.folder) / fs::u8path(file.name);
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) throw damaged(file.folder, file.name + " is missing");
  return path;
}

void compare(const HashedFile& file, Sha256& found) {
  if (found.hex() != file.sha256) throw damaged(file.folder, file.name + " does not match its hash in the manifest");
}

}  // namespace

std::string HashedFile::read() const {
  auto content = read_file(path_of(*this));
  if (!content) throw damaged(folder, name + " cannot be read");
  Sha256 hash;
  hash.add(content->data(), content->size());
  compare(*this, hash);
  return std::move(*content);
}

fs::path HashedFile::checked_path() const {
  const fs::path path = path_of(*this);
  std::ifstream file(path, std::ios::binary);
  Sha256 hash;
  for (std::string block(kBlock, '\0'); file;) {
    file.read(block.data(), kBlock);
    hash.add(block.data(), static_cast<std::size_t>(file.gcount()));
  }
  compare(*this, hash);
  return path;
}

std::optional<std::string> read_file(const fs::path& path) {
  std::error_code error;
  const auto size = fs::file_size(path, error);
  if (error) return std::nullopt;
  std::string content(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(content.data(), static_cast<std::streamsize>(size))) return std::nullopt;
  return content;
}

Error damaged(const std::string& folder, const std::string& cause) {
  return Error("The bundle " + folder + " is damaged (" + cause + "). Copy it again, or export it again.");
}

}  // namespace msa
