"""A real Jupyter kernel, with caches of its own."""

import ast
import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jupyter_client import KernelManager

from .processes import environment

_SETUP = f"""import sys; sys.path.append({str(Path(__file__).parent.parent)!r})
from benchmarks import measure, tools
from benchmarks.written import BY_NAME"""


class Session:
    def __init__(self, client: Any) -> None:
        self._client = client

    def run(self, cell: str, cell_id: str = "", expression: str = "") -> Any:
        """Returns when the kernel is idle and all of the cell's output has come."""
        content = {"code": cell, "silent": False, "user_expressions": {"": expression or "0"}}
        request = self._client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self._client.shell_channel.send(request)
        reply = self._client.get_shell_msg(timeout=600)["content"]
        while (message := self._client.get_iopub_msg(timeout=600))["content"].get(
            "execution_state"
        ) != "idle" or message["parent_header"].get("msg_id") != request["header"]["msg_id"]:
            pass
        answer = reply["user_expressions"][""] if reply["status"] == "ok" else reply
        if answer["status"] != "ok":
            raise RuntimeError(f"{cell}\n{answer['ename']}: {answer['evalue']}")
        return ast.literal_eval(answer["data"]["text/plain"])

    def value(self, expression: str) -> Any:
        return self.run("pass", expression=expression)

    def seconds(self, cell: str, cell_id: str = "") -> float:
        start = time.perf_counter()
        self.run(cell, cell_id)
        return time.perf_counter() - start

    def settle(self) -> None:
        self.run("measure.settle()")


@contextlib.contextmanager
def started(home: str, python: str = sys.executable) -> Iterator[Session]:
    manager = KernelManager()
    manager.kernel_spec.argv[0] = python
    with open(os.devnull, "w") as quiet:
        manager.start_kernel(cwd=home, env=os.environ | environment(home), stderr=quiet)
    client = manager.client()
    client.start_channels()
    try:
        client.wait_for_ready(60)
        (session := Session(client)).run(_SETUP)
        yield session
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
