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

}  // namespace

msa_status msa_open(const char* bundle_folder, const char* precision, int threads, msa_model** model) {
  return guarded([&] {
    *required(model, "model") = nullptr;
    *model = new msa_model(required(bundle_folder, "bundle_folder"), {precision ? precision : "", threads});
  });
}

void msa_close(msa_model* model) { delete model; }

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

const char* msa_last_error(void) { return last_error; }
