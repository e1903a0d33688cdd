// Sends the kernel a cell's text when the user pauses. See jitmagic/notebook/editing/channel.py.
import type { Extension } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import type { INotebookTracker } from "@jupyterlab/notebook";
import { type Kernel, KernelMessage } from "@jupyterlab/services";
import { typeOf } from "./languages";
import { type Mark, marks, setMarks } from "./marks";

const PAUSE_MS = 100;
const MARKS_AFTER_MS = 600; // sooner, every half-typed word would be an error

export function sendDrafts(notebooks: INotebookTracker, model: unknown): Extension {
  let edit = new AbortController();
  const listener = EditorView.updateListener.of(({ docChanged, view }) => {
    if (!docChanged) return;
    edit.abort();
    const cell = notebooks.activeCell?.model;
    const kernel = notebooks.currentWidget?.sessionContext.session?.kernel;
    const text = view.state.doc.toString();
    if (!view.hasFocus || !kernel || !cell || cell !== model) return;
    if (cell.type !== "code" || !typeOf(text)) return;
    edit = new AbortController();
    const { signal } = edit;
    const found = after(PAUSE_MS, signal).then(() => send(kernel, cell.id, text, signal));
    void Promise.all([found, after(MARKS_AFTER_MS, signal)]).then(([list]) => {
      if (!signal.aborted) view.dispatch({ effects: setMarks.of(list) });
    });
  });
  return [listener, marks];
}

// Like `send`, it never ends if the text is edited again.
function after(milliseconds: number, signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => setTimeout(() => signal.aborted || resolve(), milliseconds));
}

function send(kernel: Kernel.IKernelConnection, cell: string, text: string, signal: AbortSignal) {
  return new Promise<Mark[]>((resolve) => {
    if (kernel.isDisposed || kernel.status === "dead") return;
    const content = { target_name: "jitmagic", jitmagic: { cell, text } };
    const request = KernelMessage.createMessage<KernelMessage.ICommInfoRequestMsg>({
      msgType: "comm_info_request",
      channel: "shell",
      session: kernel.clientId,
      content,
    });
    const receive = (_: unknown, message: KernelMessage.IIOPubMessage) => {
      const isAnswer = message.parent_header.msg_id === request.header.msg_id;
      if (isAnswer && KernelMessage.isCommMsgMsg(message)) {
        resolve(message.content.data.marks as unknown as Mark[]);
      }
    };
    kernel.iopubMessage.connect(receive);
    signal.addEventListener("abort", () => kernel.iopubMessage.disconnect(receive));
    kernel.sendShellMessage(request, true);
  });
}
