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

/* precision is "int8", "fp32", or NULL for int8 if the bundle has it. threads may be 0. */
msa_status msa_open(const char* bundle_folder, const char* precision, int threads, msa_model** model);
void msa_close(msa_model* model);

/* Words are UTF-8, and need a WordPiece bundle. audio or visual may be NULL if the model does not read it. */
msa_status msa_score_words(const msa_model* model, const char* const* words, size_t count, const msa_features* audio,
                           const msa_features* visual, float* score);
/* For any bundle. The ids include the start and end tokens. */
msa_status msa_score_tokens(const msa_model* model, const int64_t* ids, size_t count, const msa_features* audio,
                            const msa_features* visual, float* score);

/* *readable is 0 for an utterance that is empty or mostly unknown tokens, and has no voice or face. Its score is 0. */
msa_status msa_can_read_words(const msa_model* model, const char* const* words, size_t count, const msa_features* audio,
                              const msa_features* visual, int* readable);
msa_status msa_can_read_tokens(const msa_model* model, const int64_t* ids, size_t count, const msa_features* audio,
                               const msa_features* visual, int* readable);

/* The width of "audio" or "visual"; 0 if the model does not read it. */
size_t msa_feature_width(const msa_model* model, const char* modality);

/* Why this thread's last failed call failed. The text is valid until its next failure. */
const char* msa_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
