from spack.package import install_tree, license, version
from spack_repo.builtin.build_systems.generic import Package


class Protozero(Package):
    """Headers that read and write protocol buffers. Spack's own repository lacks them."""

    git = "https://github.com/mapbox/protozero.git"
    license("BSD-2-Clause")
    version("1.7.1", tag="v1.7.1", commit="f379578a3f7c8162aac0ac31c2696de09a5b5f93")

    def install(self, spec: object, prefix: str) -> None:
        install_tree("include", f"{prefix}/include")
