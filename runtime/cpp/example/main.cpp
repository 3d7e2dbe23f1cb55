// Scores one utterance.
//   example BUNDLE it was wonderful            the words alone
//   example BUNDLE clip.wav it was wonderful   the words and the voice
//   example BUNDLE clip.wav                    with a recogniser in the bundle; what it heard goes to standard error
#include <filesystem>
#include <iostream>
#include <msa/model.hpp>

#include "wav.hpp"

int main(int count, char** arguments) {
  if (count < 3) {
    std::cerr << "Usage: example BUNDLE [FILE.wav] [WORD...]\n";
    return 2;
  }
  try {
    const msa::Model model(arguments[1]);
    const auto suffix = std::filesystem::path(arguments[2]).extension();
    const bool has_sound = suffix == ".wav" || suffix == ".WAV";
    const std::vector<std::string> words(arguments + (has_sound ? 3 : 2), arguments + count);
    const std::vector<float> samples = has_sound ? wav::read(arguments[2]) : std::vector<float>{};
    const msa::Sound sound{samples.data(), samples.size()};

    msa::Scored scored;
    if (!has_sound) {
      scored = model.score_speech(words, msa::kNoSound);
    } else if (!words.empty()) {
      scored = model.score_speech(words, sound);
    } else {
      scored = model.score_sound(sound);
      std::cerr << "Heard:";
      for (const auto& word : scored.words) std::cerr << ' ' << word;
      std::cerr << '\n';
    }
    if (!scored.readable) std::cerr << "The model found nothing to read, so the sentiment is unknown.\n";
    std::cout << scored.score << '\n';
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
