// The methods of msa.Native. Each copies Java's arrays, calls the C interface, and turns a failure into an exception.
#include <jni.h>
#include <msa/msa.h>

#include <cstring>
#include <deque>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

using Text = std::unique_ptr<char, decltype(&msa_free_text)>;

msa_model* model_at(jlong handle) { return reinterpret_cast<msa_model*>(handle); }

void check(msa_status status) {
  if (status != MSA_OK) throw std::runtime_error(msa_last_error());
}

jbyteArray to_java(JNIEnv* java, const char* text) {
  const auto length = static_cast<jsize>(std::strlen(text));
  const jbyteArray bytes = java->NewByteArray(length);
  if (bytes) java->SetByteArrayRegion(bytes, 0, length, reinterpret_cast<const jbyte*>(text));
  return bytes;
}

// Where a step of this fails, Java has an error of its own pending.
void throw_in_java(JNIEnv* java, const char* message) {
  const jbyteArray bytes = to_java(java, message);
  const jclass type = bytes ? java->FindClass("msa/MsaException") : nullptr;
  const jmethodID constructor = type ? java->GetMethodID(type, "<init>", "([B)V") : nullptr;
  const jobject exception = constructor ? java->NewObject(type, constructor, bytes) : nullptr;
  if (!java->ExceptionCheck()) java->Throw(static_cast<jthrowable>(exception));
}

template <typename Call>
auto guarded(JNIEnv* java, Call call) noexcept -> decltype(call()) {
  try {
    return call();
  } catch (const std::exception& error) {
    throw_in_java(java, error.what());
    return decltype(call())();
  }
}

// A null array is copied as an empty one.
jsize length_of(JNIEnv* java, jarray array) { return array ? java->GetArrayLength(array) : 0; }

std::string copied(JNIEnv* java, jbyteArray array) {
  const jsize length = length_of(java, array);
  std::string bytes(static_cast<std::size_t>(length), '\0');
  if (length) java->GetByteArrayRegion(array, 0, length, reinterpret_cast<jbyte*>(bytes.data()));
  return bytes;
}

std::vector<float> copied(JNIEnv* java, jfloatArray array) {
  const jsize length = length_of(java, array);
  std::vector<float> values(static_cast<std::size_t>(length));
  if (length) java->GetFloatArrayRegion(array, 0, length, values.data());
  return values;
}

template <typename Element>
auto each_copied(JNIEnv* java, jobjectArray arrays) {
  std::vector<decltype(copied(java, Element{}))> copies;
  for (jsize index = 0; index < length_of(java, arrays); ++index) {
    const auto array = static_cast<Element>(java->GetObjectArrayElement(arrays, index));
    copies.push_back(copied(java, array));
    java->DeleteLocalRef(array);
  }
  return copies;
}

// Each of these owns a copy, and the view of it that the C interface takes.
struct Words {
  Words(JNIEnv* java, jobjectArray given) : texts(each_copied<jbyteArray>(java, given)) {
    for (const auto& text : texts) view.push_back(text.c_str());
  }
  std::vector<std::string> texts;
  std::vector<const char*> view;
};

struct Sound {
  Sound(JNIEnv* java, jfloatArray given) : samples(copied(java, given)) {}
  std::vector<float> samples;
  msa_sound view{samples.data(), samples.size()};
};

struct Crops {
  Crops(JNIEnv* java, jobjectArray given) : pictures(each_copied<jbyteArray>(java, given)) {
    for (const auto& picture : pictures) view.push_back({reinterpret_cast<const uint8_t*>(picture.data()), picture.size()});
  }
  std::vector<std::string> pictures;
  std::vector<msa_crop> view;
};

struct Features {
  Features(JNIEnv* java, jobjectArray given, const std::string& name) {
    const auto rows = each_copied<jfloatArray>(java, given);
    for (const auto& row : rows) {
      if (row.size() != rows[0].size()) throw std::runtime_error("The rows of " + name + " differ in length. Give each the same features.");
      values.insert(values.end(), row.begin(), row.end());
    }
    view = {values.data(), rows.size(), rows.empty() ? 0 : rows[0].size(), rows.empty()};
  }
  std::vector<float> values;
  msa_features view;
};

void report(JNIEnv* java, const msa_scored& scored, jfloatArray into, jsize place = 0) {
  const float values[] = {scored.score, static_cast<float>(scored.readable)};
  java->SetFloatArrayRegion(into, 2 * place, 2, values);
}

}  // namespace

extern "C" {

JNIEXPORT jlong JNICALL Java_msa_Native_open(JNIEnv* java, jclass, jbyteArray folder, jbyteArray precision, jint threads,
                                             jboolean allow_unfamiliar) {
  return guarded(java, [&] {
    const std::string wanted = copied(java, precision);
    const msa_options options{precision ? wanted.c_str() : nullptr, threads, allow_unfamiliar};
    msa_model* model;
    check(msa_open_with(copied(java, folder).c_str(), &options, &model));
    return reinterpret_cast<jlong>(model);
  });
}

JNIEXPORT void JNICALL Java_msa_Native_close(JNIEnv*, jclass, jlong model) { msa_close(model_at(model)); }

JNIEXPORT void JNICALL Java_msa_Native_scoreSpeech(JNIEnv* java, jclass, jlong model, jobjectArray texts, jfloatArray samples,
                                                   jobjectArray pictures, jfloatArray into) {
  guarded(java, [&] {
    const Words words(java, texts);
    const Sound sound(java, samples);
    const Crops crops(java, pictures);
    msa_scored scored;
    check(msa_score_speech(model_at(model), words.view.data(), words.view.size(), samples ? &sound.view : nullptr,
                           crops.view.data(), crops.view.size(), &scored));
    report(java, scored, into);
  });
}

JNIEXPORT jbyteArray JNICALL Java_msa_Native_scoreSound(JNIEnv* java, jclass, jlong model, jfloatArray samples,
                                                        jobjectArray pictures, jfloatArray into) {
  return guarded(java, [&] {
    const Sound sound(java, samples);
    const Crops crops(java, pictures);
    msa_scored scored;
    char* text;
    check(msa_score_sound(model_at(model), &sound.view, crops.view.data(), crops.view.size(), &scored, &text));
    report(java, scored, into);
    return to_java(java, Text(text, msa_free_text).get());
  });
}

JNIEXPORT void JNICALL Java_msa_Native_scoreFeatures(JNIEnv* java, jclass, jlong model, jobjectArray texts, jobjectArray audio_rows,
                                                     jobjectArray visual_rows, jfloatArray into) {
  guarded(java, [&] {
    const Words words(java, texts);
    const Features audio(java, audio_rows, "audio"), visual(java, visual_rows, "visual");
    msa_scored scored;
    check(msa_score_words(model_at(model), words.view.data(), words.view.size(), &audio.view, &visual.view, &scored.score));
    check(msa_can_read_words(model_at(model), words.view.data(), words.view.size(), &audio.view, &visual.view, &scored.readable));
    report(java, scored, into);
  });
}

JNIEXPORT void JNICALL Java_msa_Native_scoreMany(JNIEnv* java, jclass, jlong model, jobjectArray given, jfloatArray into) {
  guarded(java, [&] {
    const msa_features left_out{nullptr, 0, 0, 1};
    std::deque<Words> copies;  // which stay where they are as it grows
    std::vector<msa_utterance> utterances;
    for (jsize place = 0; place < length_of(java, given); ++place) {
      const auto texts = static_cast<jobjectArray>(java->GetObjectArrayElement(given, place));
      const Words& words = copies.emplace_back(java, texts);
      java->DeleteLocalRef(texts);
      utterances.push_back({words.view.data(), nullptr, words.view.size(), left_out, left_out});
    }
    std::vector<msa_scored> scored(utterances.size());
    check(msa_score_many(model_at(model), utterances.data(), utterances.size(), scored.data()));
    for (std::size_t place = 0; place < scored.size(); ++place) report(java, scored[place], into, static_cast<jsize>(place));
  });
}

JNIEXPORT jbyteArray JNICALL Java_msa_Native_recognise(JNIEnv* java, jclass, jlong model, jfloatArray samples) {
  return guarded(java, [&] {
    const Sound sound(java, samples);
    char* text;
    check(msa_recognise(model_at(model), &sound.view, &text));
    return to_java(java, Text(text, msa_free_text).get());
  });
}

JNIEXPORT jint JNICALL Java_msa_Native_featureWidth(JNIEnv* java, jclass, jlong model, jbyteArray modality) {
  return guarded(java, [&] { return static_cast<jint>(msa_feature_width(model_at(model), copied(java, modality).c_str())); });
}

JNIEXPORT jint JNICALL Java_msa_Native_cropSide(JNIEnv*, jclass, jlong model) { return static_cast<jint>(msa_crop_side(model_at(model))); }

}  // extern "C"
