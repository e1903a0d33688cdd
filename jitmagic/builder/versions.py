"""What identifies this Python, its packages and this CPU, found without importing any of them."""

import functools
import glob
import importlib.util
import os
import platform
import re
import sys
import sysconfig

from ..errors import ToolchainError
from ..runtime import system
from .inputs import digest_text, fingerprint

PACKAGE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


def own_digest(package: str) -> str:
    """Covers all of our Python, so that editing it is never stale. Headers count as inputs."""
    paths = glob.glob(f"{glob.escape(package)}/**/*.py", recursive=True)
    return digest_text(*(fingerprint(path)[0] for path in sorted(paths)))[:12]


_OWN_DIGEST = own_digest(PACKAGE)  # taken at import: the files may be upgraded while we run
_ABI = f"{sysconfig.get_config_var('SOABI')} {platform.python_version()} {sys.base_prefix}"


def python_key() -> dict[str, str]:
    return {
        "the Python ABI": _ABI,
        "jitmagic": f"{sys.modules['jitmagic'].__version__} {_OWN_DIGEST} {PACKAGE}",
    }


@functools.cache
def package_folder(name: str) -> str:
    spec = importlib.util.find_spec(name)
    if spec is None or not spec.submodule_search_locations:
        raise ToolchainError(f"the Python package {name} is missing: pip install {name}")
    return next(iter(spec.submodule_search_locations))


def package_key(name: str, version_file: str = "version.py") -> dict[str, str]:
    return {f"the version of {name}": f"{_version(name, version_file)} {package_folder(name)}"}


def _version(name: str, version_file: str) -> str:
    if version := getattr(sys.modules.get(name), "__version__", None):
        return str(version)
    with open(os.path.join(package_folder(name), version_file), encoding="utf-8") as file:
        text = file.read()
    match = re.search(r"""^(?:__version__|version)\b[^=\n]*= ['"](.+)['"]""", text, re.MULTILINE)
    return match[1] if match else digest_text(text)


def numpy_include() -> str:
    folders = [os.path.join(package_folder("numpy"), core, "include") for core in ("_core", "core")]
    return next(filter(os.path.isdir, folders))


@functools.cache
def cpu_features() -> str:
    return digest_text(platform.machine(), system.cpu_description())
