// Fields for the picked model's options, built from the server's description of itself.

import { byId, element } from "./dom.js";
import { controls, defaultOf, fill, links, remember, valueOf } from "./settings.js";

// These have a control of their own, or are the page's to choose.
const ELSEWHERE = new Set(
  "voice model speed decoder eager phonemes sample_rate encoding frame_ms".split(" "),
);

const [card, own, more] = ["options", "own-options", "more-options"].map(byId);
let shown;

const labelOf = (name) => name.replaceAll("_", " ").replace(/^./, (first) => first.toUpperCase());
const isChanged = (control) => ![defaultOf(control), ""].includes(valueOf(control));
const within = (part) => controls().filter((control) => part.contains(control));

function controlFor({ type, enum: choices, ...schema }) {
  if (choices) {
    const select = element("select");
    if (schema.default === undefined) select.append(new Option("Default", ""));
    select.append(...choices.map((choice) => new Option(choice, choice)));
    select.dataset.default = schema.default ?? "";
    return select;
  }
  const input = element("input");
  if (type === "boolean") {
    return Object.assign(input, { type: "checkbox", defaultChecked: schema.default ?? false });
  }
  if (type === "number" || type === "integer") {
    input.type = "number";
    input.step = type === "integer" ? 1 : "any";
    input.min = schema.minimum ?? schema.exclusiveMinimum ?? "";
    input.max = schema.maximum ?? schema.exclusiveMaximum ?? "";
  } else input.dir = "auto";
  if (typeof schema.default !== "object") input.placeholder = schema.default ?? "";
  return input;
}

function fieldFor([name, schema]) {
  const control = Object.assign(controlFor(schema), { name, id: `option-${name}` });
  control.dataset.type = schema.type;
  control.setAttribute("form", "compose");
  control.setAttribute("aria-describedby", `about-${name}`);
  fill(control);
  const label = element("label", "", schema.type === "boolean" ? "switch" : "field");
  label.append(labelOf(name), control);
  const about = Object.assign(element("p", schema.description, "hint"), { id: `about-${name}` });
  const field = element("div");
  field.append(label, about);
  return field;
}

/** A setting that is in force is never out of sight. */
function revealChanged() {
  if (within(more).some(isChanged)) more.parentNode.open = true;
}

/** Show the options of `model`. `schemas` are those of /openapi.json. */
export function showOptions(schemas, model) {
  const shared = schemas.SessionOptions.properties;
  const its = Object.values(schemas).find((each) => each["x-model"] === model)?.properties ?? {};
  // Building the fields again would take the focus from one that is being typed in.
  const described = JSON.stringify([model, its, shared]);
  if (described === shown) return;
  shown = described;

  const switchesLast = ([, a], [, b]) => (a.type === "boolean") - (b.type === "boolean");
  const fields = (options) =>
    options.filter(([name]) => !ELSEWHERE.has(name)).sort(switchesLast).map(fieldFor);
  own.replaceChildren(...fields(Object.entries(its)));
  more.replaceChildren(...fields(Object.entries(shared).filter(([name]) => !(name in its))));
  byId("options-model").textContent = model;
  byId("decoder").dataset.default = shared.decoder.default;
  fill(byId("decoder"));
  revealChanged();
  card.hidden = false;
}

function typedValue(control) {
  const fault = (problem) => new Error(`${labelOf(control.name)}: ${problem}`);
  if (!control.validity.valid) throw fault(control.validationMessage);
  const value = valueOf(control);
  switch (control.dataset.type) {
    case "boolean":
      return control.checked;
    case "number":
      return Number(value);
    case "integer":
      // A seed can have more digits than a number holds.
      return Number.isSafeInteger(Number(value)) ? Number(value) : value;
    case "object":
      try {
        return JSON.parse(value);
      } catch {
        throw fault("Write it as JSON, with double quotes.");
      }
    default:
      return value;
  }
}

/** The options that differ from their defaults. It throws if one of them cannot be read. */
export function readOptions() {
  const isGiven = (control) => isChanged(control) || control.validity.badInput;
  const given = controls().filter((control) => control.dataset.type && isGiven(control));
  return Object.fromEntries(given.map((control) => [control.name, typedValue(control)]));
}

links.addEventListener("restore", revealChanged);
byId("reset").addEventListener("click", () => {
  for (const control of within(card)) {
    remember(control.name, undefined);
    control.value = "";
    fill(control);
  }
});
