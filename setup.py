"""Maps core/, tui/ and ext/ into the despur package and compiles the kernels."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

FOLDERS = ("core", "tui", "ext")
# "bounds" checks every memoryview access; "address" adds AddressSanitizer.
CHECKS = os.environ.get("DESPUR_CHECKS", "")
SANITIZER = ["-fsanitize=address", "-fno-omit-frame-pointer"] if CHECKS == "address" else []


def packages() -> list[str]:
    """Return the installed names of all packages."""
    mapped = [f"despur.{name}" for name in find_packages(include=[f"{folder}*" for folder in FOLDERS])]
    # A checkout may have links to those folders in despur/, for type checkers.
    public = find_packages(include=["despur*"], exclude=[f"despur.{folder}*" for folder in FOLDERS])
    return [*public, *mapped]


def kernel(source: Path) -> Extension:
    """Return how to compile one Cython source."""
    return Extension(
        f"despur.ext.{source.stem}",
        [source.as_posix()],
        include_dirs=["ext"],
        depends=sorted(header.as_posix() for header in Path("ext").glob("*.h")),
        extra_compile_args=["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv", *SANITIZER],
        extra_link_args=SANITIZER,
    )


setup(
    packages=packages(),
    package_dir={"despur": "despur", **{f"despur.{folder}": folder for folder in FOLDERS}},
    ext_modules=cythonize(
        [kernel(source) for source in sorted(Path("ext").glob("*.pyx"))],
        build_dir=f"build/cython{CHECKS}",
        compiler_directives={
            "language_level": 3,
            "boundscheck": bool(CHECKS),
            "initializedcheck": bool(CHECKS),
            "wraparound": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
