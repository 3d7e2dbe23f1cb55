# Builds libmsa_jni and msa.jar. On Android, Gradle compiles src/ itself.
cmake_minimum_required(VERSION 3.20)
project(msa_java VERSION 0.1.0 LANGUAGES CXX)
include(GNUInstallDirs)

# An installed library is used where there is one.
find_package(msa QUIET)
if(NOT msa_FOUND)
  set(MSA_BUILD_CHECKS OFF CACHE BOOL "")
  add_subdirectory(../cpp cpp)
endif()

add_library(msa_jni SHARED jni/binding.cpp)
target_link_libraries(msa_jni PRIVATE msa::msa)
target_compile_options(msa_jni PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-Wall -Wextra -Wconversion>)
set_target_properties(msa_jni PROPERTIES INSTALL_RPATH "$ORIGIN" INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS msa_jni)

if(NOT ANDROID)
  find_package(Java 9 REQUIRED COMPONENTS Development)
  include(UseJava)
  # FindJNI also asks for the AWT library, which a headless JDK lacks.
  file(REAL_PATH "${Java_JAVAC_EXECUTABLE}" JAVAC)
  cmake_path(GET JAVAC PARENT_PATH JDK_BIN)
  find_path(JNI_INCLUDE_DIR jni.h HINTS "$ENV{JAVA_HOME}/include" "${JDK_BIN}/../include" REQUIRED)
  find_path(JNI_PLATFORM_DIR jni_md.h HINTS "${JNI_INCLUDE_DIR}" PATH_SUFFIXES linux darwin win32 REQUIRED)
  target_include_directories(msa_jni SYSTEM PRIVATE "${JNI_INCLUDE_DIR}" "${JNI_PLATFORM_DIR}")

  set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -encoding UTF-8 -Xlint:all,-options)
  add_jar(msa_jar src/msa/Model.java src/msa/MsaException.java src/msa/Native.java src/msa/Options.java src/msa/Scored.java
          OUTPUT_NAME msa)
  install_jar(msa_jar ${CMAKE_INSTALL_LIBDIR})
endif()
