// Reads a WAV file at 16 kHz, of 16-bit or float samples, as mono. It assumes a little-endian processor.
#pragma once

#include <cstdint>
#include <cstring>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace wav {

template <typename Number>
Number number_at(std::string_view bytes, std::size_t place) {
  Number number{};
  if (place + sizeof number <= bytes.size()) std::memcpy(&number, bytes.data() + place, sizeof number);
  return number;
}

// A file that was written to a pipe claims more than it has, so a chunk ends with the file at the latest.
inline std::string_view chunk(std::string_view file, std::string_view name) {
  for (std::size_t place = 12; place + 8 <= file.size();) {
    const auto content = file.substr(place + 8, number_at<std::uint32_t>(file, place + 4));
    if (file.substr(place, 4) == name) return content;
    place += 8 + content.size() + content.size() % 2;
  }
  return {};
}

inline std::vector<float> read(const std::string& path) {
  constexpr int kWhole = 1, kFloat = 3, kExtensible = 0xFFFE;
  std::ifstream stream(path, std::ios::binary);
  if (!stream) throw std::runtime_error("Cannot open " + path + ".");
  std::ostringstream copy;
  copy << stream.rdbuf();
  const std::string file = copy.str();

  const std::string_view format = chunk(file, "fmt "), data = chunk(file, "data");
  int kind = number_at<std::uint16_t>(format, 0);
  if (kind == kExtensible) kind = number_at<std::uint16_t>(format, 24);
  const std::size_t channels = number_at<std::uint16_t>(format, 2), bytes = number_at<std::uint16_t>(format, 14) / 8;
  const bool is_readable = file.rfind("RIFF", 0) == 0 && channels && ((kind == kWhole && bytes == 2) || (kind == kFloat && bytes == 4));
  if (!is_readable || number_at<std::uint32_t>(format, 4) != 16000) {
    throw std::runtime_error(path + " is not a WAV file of 16-bit or float samples at 16000 Hz. Convert it: ffmpeg -i FILE -ar 16000 out.wav");
  }

  std::vector<float> samples(data.size() / bytes / channels);
  for (std::size_t index = 0; index < samples.size() * channels; ++index) {
    const float sample = kind == kFloat ? number_at<float>(data, 4 * index) : number_at<std::int16_t>(data, 2 * index) / 32768.0f;
    samples[index / channels] += sample / static_cast<float>(channels);
  }
  return samples;
}

}  // namespace wav
