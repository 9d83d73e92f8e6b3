find_package(benchmark REQUIRED)
add_executable(kernel_benchmarks kernels.cpp)
target_link_libraries(kernel_benchmarks PRIVATE lockstep_kernels benchmark::benchmark)
