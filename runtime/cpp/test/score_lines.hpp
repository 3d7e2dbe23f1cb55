// For the tests, which put the same utterances to each language. tests/apps/native.py describes the lines.
#pragma once

#include <fstream>
#include <iostream>
#include <sstream>

#include "msa/model.hpp"

inline std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

template <typename Value>
std::vector<Value> values_in(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) throw std::runtime_error("Cannot open " + path + ".");
  std::vector<Value> values(static_cast<std::size_t>(file.tellg()) / sizeof(Value));
  file.seekg(0).read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(Value)));
  return values;
}

inline float score_line(const msa::Model& model, const std::string& line, std::vector<std::string>& heard) {
  auto fields = split(line, '\t');
  fields.resize(4);
  const std::string &text = fields[0], &sound_file = fields[1], &crop_files = fields[2], &audio_file = fields[3];
  if (!audio_file.empty()) {
    const auto rows = values_in<float>(audio_file);
    const std::size_t width = model.feature_width("audio");
    return model.score(split(text, ' '), {rows.data(), rows.size() / width, width}, msa::kLeftOut);
  }
  std::vector<std::vector<std::uint8_t>> pictures;
  for (const auto& file : split(crop_files, ',')) pictures.push_back(values_in<std::uint8_t>(file));
  std::vector<msa::Crop> crops;
  for (const auto& picture : pictures) crops.push_back({picture.data(), picture.size()});
  if (sound_file.empty()) return model.score_speech(split(text, ' '), msa::kNoSound, crops).score;
  const auto samples = values_in<float>(sound_file);
  const msa::Sound sound{samples.data(), samples.size()};
  if (text != "*") return model.score_speech(split(text, ' '), sound, crops).score;
  const msa::Scored scored = model.score_sound(sound, crops);
  heard = scored.words;
  return scored.score;
}

inline void score_lines(const msa::Model& model) {
  for (std::string line; std::getline(std::cin, line); std::cout << '\n') {
    try {
      std::vector<std::string> heard;
      std::cout << score_line(model, line, heard);
      for (const auto& word : heard) std::cout << ' ' << word;
    } catch (const msa::Error& error) {
      std::cout << "Error: " << error.what();
    }
  }
}
