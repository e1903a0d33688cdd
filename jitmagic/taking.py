"""Gives a C++ cell what it takes from the notebook's other cells."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from .builder.build import Build, Task, Workspace
from .definitions import Definition, Definitions, Offer, Run
from .inclusion import inheriting
from .pieces import Choice
from .project import Project
from .recipe import Recipe
lazy from .cpp import make
lazy from .cpp.arranging import arranged


@dataclass(frozen=True)
class Taking:
    recipe: Recipe
    definitions: tuple[Definition, ...] = ()
    runs: Mapping[str, Run] = field(default_factory=dict)  # by the file of each piece
    titles: tuple[str, ...] = ()  # of what the cell's own text names


def take(build: Build, recipe: Recipe, run: Run, known: Definitions) -> Taking:
    if not (run.is_in_notebook and known.newest):
        return Taking(recipe)
    if run.pieces:
        offer = wider = known.later_offer(run)
    else:
        offer, wider = (known.first_offer(run, recipe, more) for more in (False, True))
    if not (wider.nodes or wider.retired):
        return Taking(recipe)
    choice = _choice(build, recipe, offer)
    if choice.errors and wider.optional:
        other = _choice(build, recipe, wider)
        offer, choice = (wider, other) if other.errors < choice.errors else (offer, choice)
    if not (choice.roots or choice.spans):
        return Taking(recipe)
    context, headers = arranged(offer.nodes, choice, recipe.numbered_source)
    used = {header.file: offer.definitions[n] for n, header in headers.items() if header}
    by_keys = {found.piece.keys: found for found in used.values()}
    shown = []
    for part in context.taken:
        found = used.get(part.file) or by_keys[part.keys]
        first, last = found.piece.lines
        lines = found.run.recipe.numbered_source.split("\n")[first - 1 : last]
        shown.append(replace(part, source="\n".join(lines), line=first))
    definitions = tuple(offer.definitions[number] for number in headers)
    roots = (offer.nodes[number].piece for number in sorted(choice.roots))
    return Taking(
        replace(_with_libraries(recipe, definitions), context=replace(context, taken=tuple(shown))),
        definitions,
        {file: found.run for file, found in used.items()},
        tuple(dict.fromkeys(piece.title for piece in roots)),
    )


def _with_libraries(recipe: Recipe, definitions: tuple[Definition, ...]) -> Recipe:
    runs = dict.fromkeys(found.run for found in definitions)
    return inheriting(recipe, [other.recipe for run in runs for other in (run, *run.included)])


def _choice(build: Build, recipe: Recipe, offer: Offer) -> Choice:
    """This is cached too, so that a hit needs no reader."""
    project = Project.of(build, _with_libraries(recipe, offer.definitions), "c++")
    offered = offer.nodes, sorted(offer.named), sorted(offer.optional), sorted(offer.retired)

    def choose(space: Workspace) -> Choice:
        return make.make_choice(
            project, offer.nodes, offer.named, offer.optional, offer.retired, space
        )

    key = project.key() | {"what other cells offer": repr(offered)}
    return build.get(Task("choice of pieces", recipe.source, key, choose)).value
