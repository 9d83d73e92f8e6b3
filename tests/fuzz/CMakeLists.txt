# The fuzzers, as a project of their own that compiles only the parsers. run.sh builds and runs it.
cmake_minimum_required(VERSION 3.25)
project(lockstep_fuzzers LANGUAGES C CXX)
cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(PkgConfig REQUIRED)
find_package(Iconv REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  fmt nlohmann_json yaml-cpp zlib libxxhash libutf8proc libpcre2-8 sentencepiece)

set(sanitizers -fsanitize=address,undefined -fno-sanitize=vptr,function -fno-sanitize-recover=all)
add_compile_options(-O1 -gline-tables-only -w ${sanitizers} -fsanitize=fuzzer-no-link
  -fsanitize-ignorelist=${PROJECT_SOURCE_DIR}/unchecked.txt
  -fsanitize-coverage-ignorelist=${PROJECT_SOURCE_DIR}/unchecked.txt)
add_compile_definitions(_GLIBCXX_ASSERTIONS FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)
add_link_options(${sanitizers} -fsanitize=fuzzer)
include_directories(${root}/include)
link_libraries(PkgConfig::libraries Iconv::Iconv)

# add_parsers(NAME PATTERN...): a library of the sources under src/ that match.
function(add_parsers name)
  list(TRANSFORM ARGN REPLACE ".+" "${root}/src/\\0.cpp")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} STATIC ${sources})
endfunction()

add_parsers(base base/*)
link_libraries(base)
add_parsers(weights device/dtype data/safetensors* data/shard_index data/pickle* data/torch_*
  data/zip_directory data/mapped_file data/text_file)
add_parsers(records data/record data/text_records data/json_* data/table_* data/squad
  data/answer_span data/python_literal)
add_parsers(text text/*)
add_parsers(jinja jinja/*)
add_parsers(config config/* optim/schedule)

function(add_fuzzer name parsers)
  add_executable(${name} ${name}_fuzzer.cpp)
  target_link_libraries(${name} ${parsers})
endfunction()

add_fuzzer(safetensors weights)
add_fuzzer(pt weights)
add_fuzzer(tokenizer text)
add_fuzzer(template jinja)
add_fuzzer(rows records)
add_fuzzer(flags config)
target_sources(flags PRIVATE flags_stand_ins.cpp)

include(${root}/cmake/Bundles.cmake)
lockstep_bundle_sources(${PROJECT_SOURCE_DIR})
