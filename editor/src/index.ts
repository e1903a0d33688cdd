import type { JupyterFrontEndPlugin } from "@jupyterlab/application";
import { EditorExtensionRegistry, IEditorExtensionRegistry } from "@jupyterlab/codemirror";
import { INotebookTracker } from "@jupyterlab/notebook";
import { sendDrafts } from "./drafts";
import { afterTheMagic, followMagics } from "./languages";
import { dropSavedProgress } from "./progress";

const plugin: JupyterFrontEndPlugin<void> = {
  id: "jitmagic-editor:plugin",
  description: "Edits jitmagic's cells in their own languages, and builds them while you type.",
  autoStart: true,
  requires: [INotebookTracker, IEditorExtensionRegistry],
  activate(_app, notebooks: INotebookTracker, extensions: IEditorExtensionRegistry) {
    for (const attend of [followMagics, dropSavedProgress]) {
      notebooks.forEach(attend);
      notebooks.widgetAdded.connect((_, panel) => attend(panel));
    }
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
