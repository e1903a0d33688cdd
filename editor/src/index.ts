import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker } from "@jupyterlab/notebook";
import { sendDrafts } from "./drafts";
import { afterTheMagic, followMagics } from "./languages";

const plugin: JupyterFrontEndPlugin<void> = {
  id: "jitmagic-editor:plugin",
  description: "Edits jitmagic's cells in their own languages, and builds them while you type.",
  autoStart: true,
  requires: [INotebookTracker, IEditorExtensionRegistry],
  activate(_app, notebooks: INotebookTracker, extensions: IEditorExtensionRegistry) {
    notebooks.forEach(followMagics);
    notebooks.widgetAdded.connect((_, panel) => followMagics(panel));
    extensions.addExtension({
      name: "jitmagic",
      factory: ({ model }) =>
        EditorExtensionRegistry.createImmutableExtension([
          afterTheMagic,
          sendDrafts(notebooks, model),
        ]),
    });
  },
};

export default plugin;
