// A form from a plugin's _conf_schema.json. hutchd has the last word on what is valid.

import { h } from "./dom.js";
import { lines } from "./settings.js";
import { field, select, toggle } from "./widgets.js";

const MASK = "********"; // what hutchd shows in place of a secret
const SECRET_NAME = /(key|token|secret|password)$/i;

const json = {
  make: (value) => h("textarea", { rows: 4, spellcheck: "false", value: JSON.stringify(value, null, 2) }),
  read: ({ value }) => JSON.parse(value),
};

const number = (step) => ({
  make: (value) => h("input", { type: "number", step, value }),
  read: ({ value }) => (value ? Number(value) : null),
});

const secret = {
  make: (value) => h("input", { type: "password", autocomplete: "new-password", value }),
  read: ({ value }) => value,
};

const KINDS = {
  string: { make: (value) => h("input", { value, spellcheck: "false" }), read: ({ value }) => value },
  text: { make: (value) => h("textarea", { rows: 4, value }), read: ({ value }) => value },
  int: number(1),
  float: number("any"),
  bool: { make: (value) => toggle(value), read: ({ checked }) => checked },
};

function oneOf({ options, labels }, current) {
  const values = options.includes(current) ? options : [...options, current];
  const choices = values.map((value, i) => [i, String((Array.isArray(labels) && labels[i]) || value)]);
  return {
    make: (value) => select(choices, { value: values.indexOf(value) }),
    read: ({ value }) => values[value],
  };
}

const isLine = (item) => typeof item === "string" && item && item === item.trim() && !item.includes("\n");

function kindOf(key, entry, value) {
  if (value === MASK || (entry.type === "string" && (entry.secret ?? SECRET_NAME.test(key)))) return secret;
  if (entry.type === "list" && value.every(isLine)) return lines;
  if (KINDS[entry.type] && Array.isArray(entry.options) && entry.options.length) return oneOf(entry, value);
  return KINDS[entry.type] ?? json;
}

const words = (text) => (typeof text === "string" ? text : "");

function single(key, entry, value) {
  const kind = kindOf(key, entry, value);
  const control = kind.make(value);
  const before = JSON.stringify(kind.read(control));
  const label = words(entry.description) || key;
  const hint = [label !== key && key, words(entry.hint), kind === lines && "One on each line"];
  function change() {
    try {
      const now = kind.read(control);
      return JSON.stringify(now) === before ? undefined : now;
    } catch (error) {
      throw new Error(`${key}: this is not JSON: ${error.message}`);
    }
  }
  return { content: field(label, control, hint.filter(Boolean).join(" · ")), change };
}

function group(key, entry, values) {
  const { content, change } = schemaFields(entry.items, values);
  const legend = h("legend", words(entry.description) || key);
  return { content: h("fieldset", legend, entry.hint && h("small", words(entry.hint)), content), change };
}

/** `change()` gives the settings that were edited, or undefined. So an untouched secret is never sent. */
export function schemaFields(schema, values) {
  const isGroup = (entry) => entry.type === "object" && entry.items;
  const parts = Object.entries(schema)
    .filter(([, entry]) => !entry.invisible)
    .map(([key, entry]) => ({ key, ...(isGroup(entry) ? group : single)(key, entry, values[key]) }));
  function change() {
    const edits = parts.map((part) => [part.key, part.change()]).filter(([, value]) => value !== undefined);
    return edits.length ? Object.fromEntries(edits) : undefined;
  }
  return { content: parts.map((part) => part.content), change };
}
