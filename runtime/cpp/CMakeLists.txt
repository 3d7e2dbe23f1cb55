cmake_minimum_required(VERSION 3.20)
project(msa VERSION 0.1.0 LANGUAGES C CXX)
include(GNUInstallDirs)

set(ONNXRUNTIME_ROOT "$ENV{ONNXRUNTIME_ROOT}" CACHE PATH "The folder with ONNX Runtime's include/ and lib/")
option(MSA_BUILD_CHECKS "Build msa_check and the tests of the C interface" ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_path(ONNXRUNTIME_INCLUDE_DIR onnxruntime_cxx_api.h HINTS "${ONNXRUNTIME_ROOT}" REQUIRED
          PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime headers Headers)
find_library(ONNXRUNTIME_LIBRARY onnxruntime HINTS "${ONNXRUNTIME_ROOT}" PATH_SUFFIXES lib REQUIRED)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h REQUIRED)
find_library(UTF8PROC_LIBRARY utf8proc REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)

# Shared, with private dependencies, so that an app needs none of their headers.
add_library(msa SHARED src/batches.cpp src/bundle.cpp src/c_interface.cpp src/files.cpp src/front_end.cpp src/graph.cpp
            src/inputs.cpp src/model.cpp src/screening.cpp src/word_piece.cpp)
add_library(msa::msa ALIAS msa)
target_compile_features(msa PUBLIC cxx_std_17)
target_compile_options(msa PRIVATE $<$<NOT:$<CXX_COMPILER_ID:MSVC>>:-Wall -Wextra -Wconversion>)
target_include_directories(msa PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_include_directories(msa SYSTEM PRIVATE "${ONNXRUNTIME_INCLUDE_DIR}" "${UTF8PROC_INCLUDE_DIR}")
target_link_libraries(msa PRIVATE "${ONNXRUNTIME_LIBRARY}" "${UTF8PROC_LIBRARY}" nlohmann_json::nlohmann_json OpenSSL::Crypto
                      Threads::Threads)
set_target_properties(msa PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON WINDOWS_EXPORT_ALL_SYMBOLS ON)
get_filename_component(ONNXRUNTIME_LIBRARY_DIR "${ONNXRUNTIME_LIBRARY}" DIRECTORY)
set_property(TARGET msa APPEND PROPERTY INSTALL_RPATH "${ONNXRUNTIME_LIBRARY_DIR}")
if(CMAKE_SYSTEM_NAME STREQUAL Linux)
  # conda-forge's ONNX Runtime needs the newer libstdc++ that lies beside it, so an app must load that one.
  target_link_options(msa INTERFACE LINKER:--allow-shlib-undefined "LINKER:-rpath,${ONNXRUNTIME_LIBRARY_DIR}")
endif()

install(TARGETS msa EXPORT msa)
install(DIRECTORY include/ TYPE INCLUDE)
install(EXPORT msa NAMESPACE msa:: FILE msaConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/msa)

if(MSA_BUILD_CHECKS)
  add_executable(msa_check test/check.cpp)
  target_link_libraries(msa_check PRIVATE msa nlohmann_json::nlohmann_json)
  add_executable(msa_c_interface_test test/c_interface_test.c)
  target_link_libraries(msa_c_interface_test PRIVATE msa)
  add_executable(msa_c_media_test test/c_media_test.c)
  target_link_libraries(msa_c_media_test PRIVATE msa Threads::Threads)
endif()
