"""nvcc, which wraps the host's compiler."""

from __future__ import annotations

import functools
import glob
import os
import re
import shutil
from dataclasses import replace

from ..errors import ToolchainError
from . import advice
from .build import Build, Task
from .flags import Flags, library_folder
from .inputs import digest_text
from .toolchain import Compiler
from .workspace import Workspace


def find_nvcc(build: Build, host: Compiler) -> Compiler:
    homes = [os.environ.get("CUDA_HOME", ""), "/usr/local/cuda"]
    search = os.pathsep.join([os.environ.get("PATH", ""), *(f"{home}/bin" for home in homes)])
    program = shutil.which("nvcc", path=search)
    if program is None:
        raise ToolchainError(f"this cell needs nvcc, which was not found. {advice.install('cuda')}")
    gpus = digest_text(*map(_model, sorted(glob.glob("/proc/driver/nvidia/gpus/*/information"))))
    key = host.key() | {"the GPUs": gpus}
    facts = build.get(Task("nvcc probe", program, key, functools.partial(_probe, program))).meta
    return replace(
        host,
        command=(program, "-ccbin", host.command[-1], *facts["architecture"]),
        family="nvcc",
        version=facts["version"],
        identity=digest_text(host.identity, facts["version"], gpus, *facts["architecture"])[:12],
        include_dirs=(*facts["includes"], *host.include_dirs),
        library_dirs=tuple(facts["libraries"]),
    )


def for_nvcc(nvcc: Compiler, flags: Flags) -> Flags:
    """The same flags as nvcc wants them, and its runtime for the host's linker."""
    code = ["--extended-lambda", "--expt-relaxed-constexpr"]
    for flag in flags.code:
        for_host = re.match(r"-(f|m|W|pthread|gdwarf|O[szg])", flag)
        code += ["-Xcompiler", flag.replace(",", "\\,")] if for_host else [flag]
    code.append(f"--fmad={str('-ffp-contract=fast' in flags.code).lower()}")
    folders = [word for folder in nvcc.library_dirs for word in library_folder(folder)]
    runtime = [*folders, "-lcudart_static", "-ldl", "-lrt", "-pthread"]
    return replace(flags, code=tuple(code), link=(*flags.link, *runtime))


def _model(path: str) -> str:
    with open(path) as file:
        return file.readline()


def _probe(program: str, space: Workspace) -> None:
    stage = "Inspecting nvcc"
    status, version = space.run(stage, [program, "--version"])
    if status:
        raise ToolchainError(f"{program} does not work:\n{version}")
    source = space.write("empty.cu", "")
    status, plan = space.run(stage, [program, "--dryrun", "-arch=native", source])
    found = re.search(r"\bsm_(\d+)", plan)
    if status or not found:
        plan = space.run(stage, [program, "--dryrun", source])[1]
    has_gpu = found and not status and "Cannot find valid GPU" not in plan
    top = re.search(r"_HERE_=(.*)", plan)
    space.depend_on([program, *([f"{top[1]}/nvcc"] if top else [])])
    libraries = re.findall(r'"-L([^"]+)"', plan)
    space.meta |= {
        "version": "nvcc " + "".join(re.findall(r"release \S+ (\S+)", version)),
        "architecture": [f"-arch=sm_{found[1]}"] if has_gpu and found else [],
        "includes": sorted({os.path.normpath(path) for path in re.findall(r'"-I([^"]+)"', plan)}),
        "libraries": sorted({os.path.normpath(path) for path in libraries if "stubs" not in path}),
    }
