/* The C interface, from C, with right and wrong arguments. Takes a WordPiece bundle that reads audio and visual. */
#include <math.h>
#include <stdlib.h>

#include "expect.h"

/* Enough utterances to be dealt out to both threads, of every kind, against the same ones scored alone. */
static void check_many(const char* bundle, const float* values, size_t width) {
  enum { COUNT = 200 };
  const char *words[] = {"a", "wonderfully", "unhurried", "film", "but", "so", "dull", "😡"}, *broken[] = {"\xff"};
  const int64_t ids[] = {101, 2200, 2204, 102};
  const msa_features left_out = {.left_out = 1};
  msa_utterance many[COUNT];
  msa_scored scored[COUNT];
  for (size_t index = 0; index < COUNT; ++index) {
    const size_t first = index % 8, count = 8 - first;
    const msa_features rows = {values, count <= 4 ? count : 1, width, 0};
    many[index] = (msa_utterance){words + first, NULL, count, index % 3 ? rows : left_out, left_out};
  }
  many[1] = (msa_utterance){NULL, ids, 4, {values, 4, width, 0}, left_out};
  msa_model* model = NULL;
  EXPECT(msa_open(bundle, NULL, 2, &model) == MSA_OK);
  EXPECT(msa_score_many(model, many, COUNT, scored) == MSA_OK);
  for (size_t index = COUNT - 24; index < COUNT; ++index) {
    float alone = NAN;
    EXPECT(msa_score_words(model, many[index].words, many[index].count, &many[index].audio, &left_out, &alone) == MSA_OK);
    EXPECT(fabsf(scored[index].score - alone) < 0.01f && scored[index].readable == (index % 24 != 15));
  }
  float from_ids = NAN;
  EXPECT(msa_score_tokens(model, ids, 4, &many[1].audio, &left_out, &from_ids) == MSA_OK);
  EXPECT(fabsf(scored[1].score - from_ids) < 0.01f);

  EXPECT(msa_score_many(model, NULL, 0, NULL) == MSA_OK);
  REFUSED(msa_score_many(model, NULL, 2, scored), "must not be NULL");
  REFUSED(msa_score_many(model, many, 2, NULL), "must not be NULL");
  many[190] = (msa_utterance){broken, NULL, 1, left_out, left_out};
  REFUSED(msa_score_many(model, many, COUNT, scored), "At index 190: A word is not valid UTF-8");
  many[90].visual.left_out = 0;
  REFUSED(msa_score_many(model, many, COUNT, scored), "At index 90: No visual was given");
  msa_close(model);
}

int main(int count, char** arguments) {
  msa_model* model = NULL;
  if (count != 2) return 2;
  REFUSED(msa_open("no/such/folder", NULL, 0, &model), "There is no bundle");
  REFUSED(msa_open(NULL, NULL, 0, &model), "must not be NULL");
  REFUSED(msa_open(arguments[1], "int4", 0, &model), "no int4 graph");
  EXPECT(msa_open(arguments[1], NULL, 1, &model) == MSA_OK);
  EXPECT(getenv("ORT_DISABLE_TELEMETRY") && !strcmp(getenv("ORT_DISABLE_TELEMETRY"), "1"));

  const size_t width = msa_feature_width(model, "audio");
  float* values = calloc(4 * width, sizeof(float));
  for (size_t index = 0; index < 4 * width; ++index) values[index] = (float)(index % 7) / 7;
  const msa_features left_out = {.left_out = 1}, audio = {values, 2, width, 0};
  const char *words[] = {"very", "good"}, *broken[] = {"\xff", NULL}, *many[600];
  for (size_t index = 0; index < 600; ++index) many[index] = "good";
  const int64_t ids[] = {101, 2200, 2204, 102}, wrong_ids[] = {101, 999999, 102};
  float with = NAN, without = NAN, from_ids = NAN;

  EXPECT(msa_score_words(model, words, 2, &audio, &left_out, &with) == MSA_OK);
  EXPECT(msa_score_words(model, words, 2, &left_out, &left_out, &without) == MSA_OK);
  EXPECT(msa_score_tokens(model, ids, 4, &left_out, &left_out, &from_ids) == MSA_OK);
  EXPECT(isfinite(with) && with != without && from_ids == without);
  EXPECT(msa_score_words(model, NULL, 0, &left_out, &left_out, &with) == MSA_OK && with == 0);

  const char* emoji[] = {"😡"};
  const int64_t unknown_ids[] = {101, 100, 102};
  const msa_features one_row = {values, 1, width, 0}, zeros = {calloc(width, sizeof(float)), 1, width, 0};
  int readable = -1;
  EXPECT(msa_can_read_words(model, words, 2, &left_out, &left_out, &readable) == MSA_OK && readable == 1);
  EXPECT(msa_can_read_words(model, emoji, 1, &left_out, &left_out, &readable) == MSA_OK && readable == 0);
  EXPECT(msa_can_read_words(model, emoji, 1, &one_row, &left_out, &readable) == MSA_OK && readable == 1);
  EXPECT(msa_can_read_tokens(model, unknown_ids, 3, &zeros, &left_out, &readable) == MSA_OK && readable == 0);
  EXPECT(msa_score_words(model, words, 2, &zeros, &left_out, &with) == MSA_OK && with == without);
  EXPECT(msa_score_words(model, emoji, 1, &one_row, &left_out, &with) == MSA_OK && with != 0);
  EXPECT(msa_score_words(model, NULL, 0, &one_row, &left_out, &without) == MSA_OK && with == without);
  free((void*)zeros.values);

  REFUSED(msa_score_words(model, words, 2, &audio, NULL, &with), "No visual was given");
  REFUSED(msa_score_words(model, words, 2, &(msa_features){values, 2, 5, 0}, &left_out, &with), "audio has 5 features");
  REFUSED(msa_score_words(model, words, 2, &(msa_features){values, 3, width, 0}, &left_out, &with), "3 rows for 2 words");
  REFUSED(msa_score_words(model, words, 2, &(msa_features){NULL, 2, width, 0}, &left_out, &with), "No audio was given");
  REFUSED(msa_score_words(model, broken, 1, &left_out, &left_out, &with), "not valid UTF-8");
  REFUSED(msa_score_words(model, broken, 2, &left_out, &left_out, &with), "must not be NULL");
  REFUSED(msa_score_words(model, many, 600, &left_out, &left_out, &with), "602 tokens");
  REFUSED(msa_score_words(NULL, words, 2, &left_out, &left_out, &with), "must not be NULL");
  REFUSED(msa_score_words(model, words, 2, &left_out, &left_out, NULL), "must not be NULL");
  REFUSED(msa_score_tokens(model, wrong_ids, 3, &left_out, &left_out, &with), "are not from");

  msa_scored scored;
  REFUSED(msa_score_speech(model, words, 2, &(msa_sound){values, width}, NULL, 0, &scored), "Export it with --target mobile");

  check_many(arguments[1], values, width);
  free(values);
  msa_close(model);
  msa_close(NULL);
  return failures != 0;
}
