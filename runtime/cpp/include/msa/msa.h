/* The C interface, for JNI, Swift and other languages. No function aborts, and no exception leaves one. */
#ifndef MSA_H
#define MSA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct msa_model msa_model;

typedef enum { MSA_OK = 0, MSA_ERROR = 1 } msa_status;

/* rows × width floats, row after row: one row for each word (or token id), or one row for them all. NaN is missing. */
typedef struct {
  const float* values;
  size_t rows;
  size_t width;
  int left_out; /* non-zero to score without this modality on purpose */
} msa_features;

/* One utterance's mono samples at 16 kHz, from -1 to 1, and of at most 30 s. */
typedef struct {
  const float* samples;
  size_t count;
} msa_sound;

/* A square picture of a face, msa_crop_side pixels wide: red, green and blue, by rows from the top left. */
typedef struct {
  const uint8_t* rgb;
  size_t size; /* in bytes */
} msa_crop;

/* One of many: `count` words, or `count` token ids if `ids` is not NULL. Zero the fields that you do not use. */
typedef struct {
  const char* const* words;
  const int64_t* ids;
  size_t count;
  msa_features audio;
  msa_features visual;
} msa_utterance;

typedef struct {
  float score;
  int readable; /* if 0, the sentiment is unknown and the score is 0 */
} msa_scored;

typedef struct {
  const char* precision;
  int threads;
  int allow_unfamiliar; /* non-zero to score features that lie far from those of training, which are otherwise refused */
} msa_options;

/* precision is "int8", "fp32", or NULL for int8 if the bundle has it. threads may be 0. */
msa_status msa_open(const char* bundle_folder, const char* precision, int threads, msa_model** model);
msa_status msa_open_with(const char* bundle_folder, const msa_options* options, msa_model** model);
void msa_close(msa_model* model);

/* These need a folder from `msa-export --target`, whose graphs are each loaded on first use.
   With a NULL sound, or no crops, the model goes without that modality. */
msa_status msa_score_speech(const msa_model* model, const char* const* words, size_t count, const msa_sound* sound,
                            const msa_crop* crops, size_t crop_count, msa_scored* scored);
/* The folder's recogniser gives the words. Silence and unclear speech have none, and are not readable. text may be NULL. */
msa_status msa_score_sound(const msa_model* model, const msa_sound* sound, const msa_crop* crops, size_t crop_count,
                           msa_scored* scored, char** text);
/* Their steps, one by one. A row has room for `width` floats, which must be what msa_feature_width gives. */
msa_status msa_recognise(const msa_model* model, const msa_sound* sound, char** text);
msa_status msa_voice_row(const msa_model* model, const msa_sound* sound, float* row, size_t width);
msa_status msa_face_row(const msa_model* model, const msa_crop* crop, float* row, size_t width);
/* *text gets the words in UTF-8 with a space between them, or NULL on an error. Free it with this. */
void msa_free_text(char* text);

/* Words are UTF-8, and need a WordPiece bundle. audio or visual may be NULL if the model does not read it. */
msa_status msa_score_words(const msa_model* model, const char* const* words, size_t count, const msa_features* audio,
                           const msa_features* visual, float* score);
/* For any bundle. The ids include the start and end tokens. */
msa_status msa_score_tokens(const msa_model* model, const int64_t* ids, size_t count, const msa_features* audio,
                            const msa_features* visual, float* score);
/* `scored` has room for `count` results, which come in order, from a batch to each thread. All the utterances are checked
   first, and an error gives the index of the first wrong one. */
msa_status msa_score_many(const msa_model* model, const msa_utterance* utterances, size_t count, msa_scored* scored);

/* *readable is 0 for an utterance that is empty or mostly unknown tokens, and has no voice or face. Its score is 0. */
msa_status msa_can_read_words(const msa_model* model, const char* const* words, size_t count, const msa_features* audio,
                              const msa_features* visual, int* readable);
msa_status msa_can_read_tokens(const msa_model* model, const int64_t* ids, size_t count, const msa_features* audio,
                               const msa_features* visual, int* readable);

/* The width of "audio" or "visual"; 0 if the model does not read it. */
size_t msa_feature_width(const msa_model* model, const char* modality);
/* In pixels; 0 if the folder has no face graph. */
size_t msa_crop_side(const msa_model* model);

/* Why this thread's last failed call failed. The text is valid until its next failure. */
const char* msa_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
