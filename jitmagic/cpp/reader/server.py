"""The reader's process. It answers each request on its input, until that ends."""

import gc
import os
import pickle
import sys
import traceback

import psutil

from ...errors import JitError, ToolchainError

_MOST_MEMORY = 250 * 2**20
_REMEDY = "pip uninstall -y libclang clang libclang-ng && pip install libclang-ng"


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # libclang may print
    sys.setrecursionlimit(20_000)
    process = psutil.Process()
    while True:
        try:
            request = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        answers.write(pickle.dumps((_answer(request), process.memory_info().rss > _MOST_MEMORY)))
        answers.flush()
        gc.collect()  # a parse is freed with its last cursor, and those are in cycles
        gc.freeze()


def _answer(request: object) -> object:
    try:
        _check_library()
        from .answers import answer

        return answer(request)
    except JitError as error:
        return error
    except Exception:
        return JitError(f"jitmagic failed to read this cell:\n{traceback.format_exc()}")
    finally:
        os.chdir("/")


def _check_library() -> None:
    """The packages libclang and clang install other files under the same name."""
    try:
        from clang import cindex
    except ImportError:
        raise ToolchainError(
            "the package libclang-ng is missing: pip install libclang-ng"
        ) from None
    if not hasattr(cindex.Type, "get_fully_qualified_name"):
        raise ToolchainError(
            f"{os.path.dirname(cindex.__file__)} holds an old libclang, which another package "
            f"(TensorFlow does this) has put over libclang-ng. Run: {_REMEDY}"
        )
