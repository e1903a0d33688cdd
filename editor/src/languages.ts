// Gives a cell that starts with a magic that magic's language.
import { indentService } from "@codemirror/language";
import type { ICellModel } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";

const TYPES: Record<string, string> = { cpp: "text/x-c++src", cython: "text/x-cython" };

export function typeOf(source: string): string | undefined {
  return TYPES[/^(?:\s*(?:#|\/\/).*\n)*\s*%%(cpp|cython)jit(?!\S)/.exec(source)?.[1] ?? ""];
}

// To the C++ parser the magic's line is an unfinished statement, and it would indent what follows.
export const afterTheMagic = indentService.of(({ state }, position) => {
  const above = state.sliceDoc(0, position);
  const body = above.replace(/^\s*%%.*/m, "").replace(/\/\/.*|\/\*[\s\S]*?\*\/|^\s*#.*/gm, "");
  return typeOf(above) === TYPES.cpp && !body.trim() ? 0 : undefined;
});

export function followMagics(panel: NotebookPanel): void {
  const cells = panel.context.model.cells;
  const followed = new WeakSet<ICellModel>();
  const followAll = () => {
    for (const cell of cells) {
      if (cell.type === "code" && !followed.has(cell)) {
        followed.add(cell);
        follow(panel, cell);
      }
    }
  };
  cells.changed.connect(followAll);
  followAll();
}

function follow(panel: NotebookPanel, cell: ICellModel): void {
  let hadMagic = false;
  const update = () => {
    const type = typeOf(cell.sharedModel.getSource());
    const isOurs = type !== undefined || hadMagic;
    hadMagic = type !== undefined;
    if (isOurs) cell.mimeType = type ?? panel.content.codeMimetype;
  };
  cell.contentChanged.connect(update);
  // The notebook resets each cell's type when it learns its kernel's. That must end first.
  cell.mimeTypeChanged.connect(() => queueMicrotask(update));
  update();
}
