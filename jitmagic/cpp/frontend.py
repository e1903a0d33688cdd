"""Asks the builder for a C++ cell. A cache hit ends here, and imports nothing that reads C++."""

from typing import TYPE_CHECKING

from ..builder.build import Build, Task, Workspace
from ..product import Built, GlueSources, Product, Row
from ..project import Project
from ..recipe import Recipe
lazy from ..builder import cuda
lazy from . import make

if TYPE_CHECKING:
    from .reader.requests import Instance


def build_cell(build: Build, recipe: Recipe, instance: Instance | None = None) -> Product:
    project = Project.of(build, recipe, "c++")
    key, subject = project.key() | _device_key(project), recipe.source + repr(instance or "")

    def make_binary(space: Workspace) -> Built:
        return make.make_binary(project, instance, space)

    def make_listing(space: Workspace) -> list[Row]:
        return make.make_listing(project, space)

    label, forced = ("template instance", False) if instance else ("C++ cell", recipe.options.force)
    task = Task(label, subject, key, make_binary, forced)
    listings = [Task("C++ listing", subject, key, make_listing)] * (
        recipe.options.annotate and not instance
    )
    entry, *listing = build.get_all([task, *listings])
    annotation = listing[0].value if listing else None
    return Product(entry, project.compiler, task in build.made, annotation)


def dtypes(
    build: Build, recipe: Recipe, glue: GlueSources, types: tuple[str, ...], files: object
) -> list[str]:
    """NumPy's name for each of these types of a cell that was built, or nothing."""
    project = Project.of(build, recipe, "c++")
    key = project.key() | {"the types": repr(types), "its local files": repr(files)}
    return build.get(
        Task(
            "dtypes",
            recipe.source,
            key,
            lambda space: make.make_dtypes(project, glue, types, space),
        )
    ).value


def _device_key(project: Project) -> dict[str, str]:
    """Only the reader can tell whether a kernel is really there, so any mention counts."""
    if not (project.wants_cuda or "__global__" in project.recipe.source):
        return {}
    return {
        "nvcc": cuda.find_nvcc(project.build, project.compiler).identity
        if cuda.nvcc_program()
        else ""
    }
