#include <algorithm>
#include <cstdio>

#include "msa/model.hpp"
#include "msa/msa.h"

struct msa_model : msa::Model {
  using Model::Model;
};

namespace {

thread_local char last_error[1024];  // fixed, so that reporting an error cannot itself fail

template <typename Call>
msa_status guarded(Call call) noexcept {
  try {
    call();
    return MSA_OK;
  } catch (const std::exception& error) {
    std::snprintf(last_error, sizeof last_error, "%s", error.what());
  } catch (...) {
    std::snprintf(last_error, sizeof last_error, "An unknown error occurred.");
  }
  return MSA_ERROR;
}

template <typename T>
T* required(T* pointer, const char* name) {
  if (!pointer) throw msa::Error(std::string(name) + " must not be NULL.");
  return pointer;
}

msa::Features view_of(const msa_features* given) {
  return given ? msa::Features{given->values, given->rows, given->width, given->left_out != 0} : msa::Features{};
}

std::vector<std::string> copied(const char* const* words, size_t count) {
  std::vector<std::string> copies;
  for (size_t index = 0; index < count; ++index) copies.emplace_back(required(required(words, "words")[index], "A word"));
  return copies;
}

msa::Utterance copied(const msa_utterance& given) {
  msa::Utterance copy{{}, view_of(&given.audio), view_of(&given.visual)};
  if (given.ids) {
    copy.token_ids.assign(given.ids, given.ids + given.count);
  } else {
    copy.words = copied(given.words, given.count);
  }
  return copy;
}

msa::Sound view_of(const msa_sound* given) { return {required(given, "sound")->samples, given->count}; }

std::vector<msa::Crop> views_of(const msa_crop* crops, size_t count) {
  std::vector<msa::Crop> views;
  for (size_t index = 0; index < count; ++index) views.push_back({required(crops, "crops")[index].rgb, crops[index].size});
  return views;
}

char* new_text(const std::vector<std::string>& words) {
  std::string joined;
  for (const auto& word : words) joined += (joined.empty() ? "" : " ") + word;
  char* text = new char[joined.size() + 1];
  std::copy_n(joined.c_str(), joined.size() + 1, text);
  return text;
}

void copy_row(const std::vector<float>& made, float* row, size_t width) {
  if (width != made.size()) {
    throw msa::Error("The row has room for " + std::to_string(width) + " features, but there are " + std::to_string(made.size()) + ".");
  }
  std::copy(made.begin(), made.end(), required(row, "row"));
}

}  // namespace

msa_status msa_open(const char* bundle_folder, const char* precision, int threads, msa_model** model) {
  const msa_options options{precision, threads, 0};
  return msa_open_with(bundle_folder, &options, model);
}

msa_status msa_open_with(const char* bundle_folder, const msa_options* options, msa_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    const char* precision = required(options, "options")->precision;
    const msa::Options chosen{precision ? precision : "", options->threads, options->allow_unfamiliar != 0};
    *model = new msa_model(required(bundle_folder, "bundle_folder"), chosen);
  });
}

void msa_close(msa_model* model) { delete model; }

msa_status msa_score_speech(const msa_model* model, const char* const* words, size_t count, const msa_sound* sound,
                            const msa_crop* crops, size_t crop_count, msa_scored* scored) {
  return guarded([&] {
    const auto heard = sound ? std::optional{view_of(sound)} : msa::kNoSound;
    const auto found = required(model, "model")->score_speech(copied(words, count), heard, views_of(crops, crop_count));
    *required(scored, "scored") = {found.score, found.readable};
  });
}

msa_status msa_score_sound(const msa_model* model, const msa_sound* sound, const msa_crop* crops, size_t crop_count,
                           msa_scored* scored, char** text) {
  return guarded([&] {
    if (text) *text = nullptr;
    const auto found = required(model, "model")->score_sound(view_of(sound), views_of(crops, crop_count));
    *required(scored, "scored") = {found.score, found.readable};
    if (text) *text = new_text(found.words);
  });
}

msa_status msa_recognise(const msa_model* model, const msa_sound* sound, char** text) {
  return guarded([&] {
    *required(text, "text") = nullptr;
    *text = new_text(required(model, "model")->recognise(view_of(sound)));
  });
}

msa_status msa_voice_row(const msa_model* model, const msa_sound* sound, float* row, size_t width) {
  return guarded([&] { copy_row(required(model, "model")->voice_row(view_of(sound)), row, width); });
}

msa_status msa_face_row(const msa_model* model, const msa_crop* crop, float* row, size_t width) {
  return guarded([&] { copy_row(required(model, "model")->face_row({required(crop, "crop")->rgb, crop->size}), row, width); });
}

void msa_free_text(char* text) { delete[] text; }

msa_status msa_score_words(const msa_model* model, const char* const* words, size_t count, const msa_features* audio,
                           const msa_features* visual, float* score) {
  return guarded([&] {
    *required(score, "score") = required(model, "model")->score(copied(words, count), view_of(audio), view_of(visual));
  });
}

msa_status msa_score_tokens(const msa_model* model, const int64_t* ids, size_t count, const msa_features* audio,
                            const msa_features* visual, float* score) {
  return guarded([&] {
    required(ids, "ids");
    *required(score, "score") = required(model, "model")->score_tokens({ids, ids + count}, view_of(audio), view_of(visual));
  });
}

msa_status msa_score_many(const msa_model* model, const msa_utterance* utterances, size_t count, msa_scored* scored) {
  return guarded([&] {
    if (count) required(scored, "scored");
    std::vector<msa::Utterance> copies;
    for (size_t index = 0; index < count; ++index) copies.push_back(copied(required(utterances, "utterances")[index]));
    const auto found = required(model, "model")->score_many(copies);
    for (size_t index = 0; index < count; ++index) scored[index] = {found[index].score, found[index].readable};
  });
}

msa_status msa_can_read_words(const msa_model* model, const char* const* words, size_t count, const msa_features* audio,
                              const msa_features* visual, int* readable) {
  return guarded([&] {
    *required(readable, "readable") = required(model, "model")->can_read(copied(words, count), view_of(audio), view_of(visual));
  });
}

msa_status msa_can_read_tokens(const msa_model* model, const int64_t* ids, size_t count, const msa_features* audio,
                               const msa_features* visual, int* readable) {
  return guarded([&] {
    required(ids, "ids");
    *required(readable, "readable") = required(model, "model")->can_read_tokens({ids, ids + count}, view_of(audio), view_of(visual));
  });
}

size_t msa_feature_width(const msa_model* model, const char* modality) {
  size_t width = 0;
  guarded([&] { width = required(model, "model")->feature_width(required(modality, "modality")); });
  return width;
}

size_t msa_crop_side(const msa_model* model) {
  size_t side = 0;
  guarded([&] { side = required(model, "model")->crop_side(); });
  return side;
}

const char* msa_last_error(void) { return last_error; }
