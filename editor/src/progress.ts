// A notebook that was saved during a build holds a widget which no kernel knows any more.
import type { ICodeCellModel } from "@jupyterlab/cells";
import type { NotebookPanel } from "@jupyterlab/notebook";

export async function dropSavedProgress(panel: NotebookPanel): Promise<void> {
  await panel.context.ready;
  for (const cell of panel.context.model.cells) {
    const outputs = (cell as ICodeCellModel).outputs;
    for (let n = 0; n < (outputs?.length ?? 0); n++) {
      const { data, metadata } = outputs.get(n);
      if (metadata.jitmagic === "progress") {
        const text = `The notebook was saved during this build: ${data["text/plain"]}`;
        outputs.set(n, { output_type: "display_data", data: { "text/plain": text }, metadata: {} });
      }
    }
  }
}
