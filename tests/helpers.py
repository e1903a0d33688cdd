import json
import os
import queue
import re
import subprocess
import sys
import textwrap
import time
import uuid
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_client import KernelManager

import jitmagic

ROOT = Path(__file__).parent.parent
WIDGET = "application/vnd.jupyter.widget-view+json"
# Takes a compiler a second or two, and no memory.
SLOW = """
constexpr long spin(long seed) {
    for (int i = 0; i < 300; i++) for (int j = 0; j < 300; j++) seed = (seed + j) % 1009;
    return seed;
}
template <int N> constexpr long spun = spin(N) + spun<N - 1>;
template <> constexpr long spun<0> = 0;
long slow() { return spun<8>; }
"""
IS_GCC = os.environ.get("JITMAGIC_COMPILER", "gcc") == "gcc"


def cpp(source, **options):
    return jitmagic.compile_cpp(textwrap.dedent(source), **options)


def cython(source, **options):
    return jitmagic.compile_cython(textwrap.dedent(source), **options)


def compiled(module):
    """Whether it was built, and not found in the cache."""
    return module.__jit_load__.compiled


def skipped(module):
    return module.__jit_load__.exports.skipped


def is_reader(process):
    return "jitmagic.cpp.reader.server" in process.cmdline()


def unique():
    """A line that makes a C++ cell new to the cache."""
    return f"// {uuid.uuid4()}\n"


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(textwrap.dedent(text), encoding="utf-8")
    time.sleep(0.012)  # so that its time differs from that of whatever comes next


def environment(**changes):
    # ipykernel would not capture the descriptors' output if it saw this variable.
    inherited = {k: v for k, v in os.environ.items() if k != "PYTEST_CURRENT_TEST"}
    return inherited | {name: str(value) for name, value in changes.items()}


def command(*words, check=True, **variables):
    done = subprocess.run(
        list(map(str, words)), capture_output=True, text=True, env=environment(**variables),
        stdin=subprocess.DEVNULL, timeout=900,
    )  # fmt: skip
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


def python(code, **keywords):
    return command(sys.executable, "-c", textwrap.dedent(code), **keywords)


def cli(*words, **keywords):
    return command(sys.executable, "-m", "jitmagic", *words, **keywords)


def notebook(path, *sources):
    cells = [
        {
            "cell_type": "code",
            "source": source,
            "metadata": {},
            "outputs": [],
            "execution_count": None,
        }
        for source in sources
    ]
    write(path, json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))


@dataclass
class Result:
    messages: list = field(default_factory=list)  # each with the time at which it came
    prompts: list = field(default_factory=list)

    def of(self, *kinds):
        return [message["content"] for _, message in self.messages if message["msg_type"] in kinds]

    def stream(self, *names):
        return "".join(part["text"] for part in self.of("stream") if part["name"] in names)

    @property
    def out(self):
        return self.stream("stdout")

    @property
    def err(self):
        return self.stream("stderr")

    @property
    def error(self):
        lines = [line for error in self.of("error") for line in error["traceback"]]
        return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines))

    @property
    def displays(self):
        """What a saved notebook would hold."""
        shown = {}
        for index, content in enumerate(self.of("display_data", "update_display_data")):
            shown[content.get("transient", {}).get("display_id", index)] = content["data"]
        return list(shown.values())

    @property
    def summary(self):
        return self.displays[0]["text/plain"]


class Kernel:
    def __init__(self, folder, **variables):
        self.folder, self.variables = Path(folder), variables

    def __enter__(self):
        self.terminal = self.folder.parent / f"terminal-{uuid.uuid4()}"
        self.manager = KernelManager()
        self.manager.kernel_spec.argv[0] = sys.executable
        with open(self.terminal, "w") as log:
            env = environment(**self.variables)
            self.manager.start_kernel(cwd=str(self.folder), env=env, stdout=log, stderr=log)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(60)
        self.loading = self.run("%load_ext jitmagic")
        return self

    def __exit__(self, *error):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def new_subshell(self):
        request = self.client.session.msg("create_subshell_request", {})
        self.client.control_channel.send(request)
        return self.client.get_control_msg(timeout=10)["content"]["subshell_id"]

    def run(self, code, fails=False, interrupt_when=None, answers=None, subshell=None, cell=None):
        """`interrupt_when` is asked, again and again, about the result so far."""
        content = {
            "code": code,
            "silent": False,
            "allow_stdin": answers is not None,
            "stop_on_error": False,
        }
        message = self.client.session.msg("execute_request", content | {"store_history": True})
        message["header"] |= {"subshell_id": subshell} if subshell else {}
        message["metadata"] |= {"cellId": cell} if cell else {}
        self.client.shell_channel.send(message)
        request = message["header"]["msg_id"]
        result, deadline = Result(), time.monotonic() + 60
        while time.monotonic() < deadline:
            if interrupt_when and interrupt_when(result):
                self.manager.interrupt_kernel()
                result.interrupted_at, interrupt_when = time.monotonic(), None
            if answers and self.client.stdin_channel.msg_ready():
                result.prompts.append(self.client.get_stdin_msg()["content"]["prompt"])
                self.client.input(answers.pop(0))
            try:
                message = self.client.get_iopub_msg(timeout=0.05)
            except queue.Empty:
                if not self.manager.is_alive():
                    raise ChildProcessError("the kernel died") from None
                continue
            if message["parent_header"].get("msg_id") == request:
                result.messages.append((time.monotonic(), message))
                if message["content"].get("execution_state") == "idle":
                    assert bool(result.error) == fails, result.error or "it did not fail"
                    return result
        self.manager.signal_kernel(9)  # so that later tests fail at once
        raise TimeoutError(code)

    def value(self, expression):
        return json.loads(self.run(f"print(__import__('json').dumps({expression}))").out)
