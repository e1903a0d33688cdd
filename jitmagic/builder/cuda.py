"""nvcc, which wraps the host's compiler."""

import functools
import os
import re
import shutil
from dataclasses import replace

from ..errors import ToolchainError
from ..runtime import system
from . import advice
from .build import Build, Task, Workspace
from .flags import Flags, library_folder
from .inputs import digest_text
from .toolchain import Compiler


def nvcc_program() -> str | None:
    homes = [os.environ.get("CUDA_HOME", ""), "/usr/local/cuda"]
    search = os.pathsep.join([os.environ.get("PATH", ""), *(f"{home}/bin" for home in homes)])
    return shutil.which("nvcc", path=search)


def find_nvcc(build: Build, host: Compiler) -> Compiler:
    program = nvcc_program()
    if program is None:
        raise ToolchainError(f"this cell needs nvcc, which was not found. {advice.install('cuda')}")
    gpus = digest_text(*system.gpu_models())
    key = host.key() | {"the GPUs": gpus, "the host's compiler": host.command[-1]}
    probe = functools.partial(_probe, program, host, gpus)
    return build.get(Task("nvcc probe", program, key, probe)).value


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


def _probe(program: str, host: Compiler, gpus: str, space: Workspace) -> Compiler:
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
    includes = {os.path.normpath(path) for path in re.findall(r'"-I([^"]+)"', plan)}
    architecture = [f"-arch=sm_{found[1]}"] if has_gpu and found else []
    release = "nvcc " + "".join(re.findall(r"release \S+ (\S+)", version))
    return replace(
        host,
        command=(program, "-ccbin", host.command[-1], *architecture),
        family="nvcc",
        version=release,
        identity=digest_text(host.identity, release, gpus, *architecture)[:12],
        include_dirs=(*sorted(includes), *host.include_dirs),
        library_dirs=tuple(sorted({os.path.normpath(p) for p in libraries if "stubs" not in p})),
    )
