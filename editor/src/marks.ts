// Underlines the compiler's errors and warnings, until the next edit.
import { StateEffect, StateField } from "@codemirror/state";
import { Decoration, type DecorationSet, EditorView } from "@codemirror/view";

export interface Mark {
  from: number;
  to: number;
  severity: "error" | "warning";
  message: string;
}

export const setMarks = StateEffect.define<Mark[]>();

function underline({ from, to, severity, message }: Mark) {
  const look = { class: `jitmagic-${severity}`, attributes: { title: message } };
  return Decoration.mark(look).range(from, to);
}

export const marks = [
  StateField.define<DecorationSet>({
    create: () => Decoration.none,
    update(shown, { effects, docChanged }) {
      const fresh = effects.find((effect) => effect.is(setMarks));
      if (fresh) return Decoration.set(fresh.value.map(underline), true);
      return docChanged ? Decoration.none : shown;
    },
    provide: (field) => EditorView.decorations.from(field),
  }),
  EditorView.baseTheme({
    ".jitmagic-error": { textDecoration: "underline wavy var(--jp-error-color1)" },
    ".jitmagic-warning": { textDecoration: "underline wavy var(--jp-warn-color1)" },
  }),
];
