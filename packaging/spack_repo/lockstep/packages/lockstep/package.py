from spack.package import depends_on, license, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Lockstep(CMakePackage, CudaPackage):
    """Fine-tunes neural networks on clusters, from Trainer's flags and DeepSpeed's configs."""

    # There is no published archive, so this is for `spack dev-build` in a checkout.
    manual_download = True
    url = "file:///lockstep-0.1.0-Source.tar.gz"
    license("Apache-2.0")
    version("0.1.0")

    for tool in ("c", "cxx", "cmake@3.25:", "pkgconfig"):
        depends_on(tool, type="build")
    depends_on("mpi", type=("build", "link", "run"))
    depends_on("hdf5+mpi")
    depends_on("kokkos@4:+openmp")
    depends_on("onednn@2.6: cpu_runtime=omp")
    depends_on("cuda@12:", when="+cuda")
    depends_on("nccl", when="+cuda")

    depends_on("cli11")
    depends_on("curl")
    depends_on("fmt")
    depends_on("jpeg")
    depends_on("libpng@1.6.32:")
    depends_on("libtiff@4.5:")
    depends_on("libwebp+libwebpdemux")
    depends_on("nlohmann-json@3.11:")
    depends_on("openssl")
    depends_on("pcre2+jit")
    depends_on("protozero")
    depends_on("arrow@19: +parquet +snappy +zstd +lz4")
    depends_on("sentencepiece")
    depends_on("utf8proc")
    depends_on("xxhash")
    depends_on("yaml-cpp")
    depends_on("zlib-api")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define("LOCKSTEP_TESTS", False),
            self.define("LOCKSTEP_BENCHMARKS", False),
            self.define_from_variant("LOCKSTEP_CUDA", "cuda"),
        ]
        if self.spec.satisfies("+cuda"):
            arguments.append(self.define("NCCL_ROOT", self.spec["nccl"].prefix))
        return arguments
