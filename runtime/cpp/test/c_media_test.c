/* Sound and crops through the C interface. Takes a device's folder that has a voice and a face graph, and no recogniser. */
#include <math.h>
#include <pthread.h>
#include <stdlib.h>

#include "expect.h"

enum { SAMPLES = 8000, THREADS = 3 };

static msa_model* model;
static float samples[SAMPLES];
static const msa_sound sound = {samples, SAMPLES};
static const char* words[] = {"very", "good"};

static void* score_into(void* scored) {
  msa_score_speech(model, words, 2, &sound, NULL, 0, scored);
  return NULL;
}

int main(int count, char** arguments) {
  if (count != 2 || msa_open_with(arguments[1], &(msa_options){.threads = 1, .allow_unfamiliar = 1}, &model) != MSA_OK) return 2;
  for (int index = 0; index < SAMPLES; ++index) samples[index] = (float)(index % 80) / 200;

  /* They meet at the voice graph, which is not loaded yet. */
  pthread_t threads[THREADS];
  msa_scored each[THREADS] = {{0}};
  for (int index = 0; index < THREADS; ++index) pthread_create(&threads[index], NULL, score_into, &each[index]);
  for (int index = 0; index < THREADS; ++index) pthread_join(threads[index], NULL);
  for (int index = 0; index < THREADS; ++index) EXPECT(each[index].readable && each[index].score == each[0].score);

  const size_t voice_width = msa_feature_width(model, "audio"), face_width = msa_feature_width(model, "visual");
  const size_t size = msa_crop_side(model) * msa_crop_side(model) * 3;
  uint8_t* rgb = calloc(size, 1);
  float *voice = calloc(voice_width, sizeof(float)), *face = calloc(face_width, sizeof(float)), from_rows = NAN;
  const msa_crop crop = {rgb, size};
  msa_scored scored = {0};
  EXPECT(msa_score_speech(model, words, 2, &sound, &crop, 1, &scored) == MSA_OK && scored.score != each[0].score);
  EXPECT(msa_voice_row(model, &sound, voice, voice_width) == MSA_OK);
  EXPECT(msa_face_row(model, &crop, face, face_width) == MSA_OK);
  const msa_features audio = {voice, 1, voice_width, 0}, visual = {face, 1, face_width, 0};
  EXPECT(msa_score_words(model, words, 2, &audio, &visual, &from_rows) == MSA_OK && from_rows == scored.score);
  EXPECT(msa_score_speech(model, NULL, 0, NULL, NULL, 0, &scored) == MSA_OK && !scored.readable && scored.score == 0);

  char* text = (char*)"not yet set";
  REFUSED(msa_recognise(model, &sound, &text), "has no recogniser");
  EXPECT(text == NULL);
  msa_free_text(text);
  REFUSED(msa_score_sound(model, &sound, NULL, 0, &scored, NULL), "has no recogniser");
  REFUSED(msa_score_sound(model, NULL, NULL, 0, &scored, NULL), "must not be NULL");
  REFUSED(msa_score_speech(model, words, 2, &(msa_sound){NULL, 5}, NULL, 0, &scored), "The sound is empty");
  REFUSED(msa_score_speech(model, words, 2, &sound, NULL, 1, &scored), "must not be NULL");
  REFUSED(msa_score_speech(model, words, 2, &sound, &(msa_crop){NULL, size}, 1, &scored), "has 0 bytes");
  REFUSED(msa_score_speech(model, words, 2, &sound, NULL, 0, NULL), "must not be NULL");
  REFUSED(msa_voice_row(model, &sound, voice, voice_width - 1), "room for");
  REFUSED(msa_face_row(model, &crop, NULL, face_width), "must not be NULL");

  free(rgb);
  free(voice);
  free(face);
  msa_close(model);
  return failures != 0;
}
