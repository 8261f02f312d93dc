"""pip's build backend (PEP 517). It builds libnvsim with CMake and packs it with the package, so that an install needs
nothing but the system's own build tools."""
from __future__ import annotations

import base64
import hashlib
import os
import re
import shutil
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent / "nvsim"
ROOT = PACKAGE.parents[2]
NEEDS = "apt-get install gcc g++ make cmake pkg-config libsimgrid-dev libcjson-dev libexpat1-dev libyajl-dev zlib1g-dev"


def _build_library() -> bytes:
    if not (ROOT / "CMakeLists.txt").exists():
        raise SystemExit("nvsim is built from its whole repository: give pip src/python inside a checkout")
    if not shutil.which("cmake"):
        raise SystemExit(f"nvsim needs CMake to build. On Debian and Ubuntu: {NEEDS}")
    with tempfile.TemporaryDirectory() as build:
        for step in (["-S", str(ROOT), "-B", build, "-DNVSIM_TESTS=OFF"],
                     ["--build", build, "--target", "nvsim_library", "--parallel", str(os.cpu_count() or 1)]):
            if subprocess.run(["cmake", *step]).returncode:
                raise SystemExit(f"libnvsim did not build. On Debian and Ubuntu it needs: {NEEDS}")
        return Path(build, "libnvsim.so").read_bytes()


def _record(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    files = {"nvsim/libnvsim.so": _build_library()}
    files |= {f"nvsim/{path.name}": path.read_bytes() for path in sorted(PACKAGE.iterdir()) if path.is_file()}
    (version,) = re.findall(r"project\(nvsim VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    info = f"nvsim-{version}.dist-info"
    files[f"{info}/METADATA"] = (f"Metadata-Version: 2.1\nName: nvsim\nVersion: {version}\n"
                                 "Summary: A simulator of GPU interconnects\nRequires-Python: >=3.9\n").encode()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: nvsim\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    files[f"{info}/RECORD"] = ("".join(_record(*file) for file in files.items()) + f"{info}/RECORD,,\n").encode()
    name = f"nvsim-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    raise SystemExit("nvsim has no source distribution apart from its repository; build a wheel")
