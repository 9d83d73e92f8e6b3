# Compilers and libraries for a build without root. docs/installing.md has the commands.
name: lockstep
channels: [conda-forge]
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake>=3.25
  - make
  - pkg-config
  - openmpi>=5
  - hdf5>=1.14=mpi_openmpi_*
  - kokkos
  - onednn=*=omp*
  - cli11
  - fmt
  - libcurl
  - libjpeg-turbo
  - libparquet
  - libpng
  - libsentencepiece
  - libtiff
  - libutf8proc
  - libwebp-base
  - nlohmann_json
  - openssl
  - pcre2
  - protozero
  - xxhash
  - yaml-cpp
  - zlib
  # For the tests.
  - cpp-httplib
  - gmock
  - gtest
  - rapidcheck
