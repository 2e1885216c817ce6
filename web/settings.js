// What the user has typed and chosen. A reload keeps it, and a link can carry it.
// Each control of the compose form that has a name is a setting. The API key is not one of them.

import { byId } from "./dom.js";

const STORED = "legato.settings";
const form = byId("compose");

// It also holds settings whose controls are not there yet, such as those of another model.
let settings = new URLSearchParams();

/** Fires "restore" when the settings have been replaced by those of a link. */
export const links = new EventTarget();

export const controls = () => [...form.elements].filter((control) => control.name);

export const valueOf = (control) =>
  control.type === "checkbox" ? String(control.checked) : control.value;

/** A control's default is in `data-default`, unless it is the one that the markup gives. */
export const defaultOf = (control) =>
  control.dataset.default ??
  (control.type === "checkbox" ? String(control.defaultChecked) : control.defaultValue);

export const recall = (name) => settings.get(name);

/** With no `value`, the setting returns to its default. */
export function remember(name, value) {
  if (value === undefined) settings.delete(name);
  else settings.set(name, value);
  store();
}

export function fill(control) {
  const value = recall(control.name) ?? defaultOf(control);
  if (control.type === "checkbox") control.checked = value === "true";
  else if (control.value !== value) control.value = value;
}

/** A link holds its settings after the "#", which a browser sends to no server. */
export const linkTo = (values) =>
  `${location.origin}${location.pathname}#${new URLSearchParams(values)}`;

/** A browser may refuse storage, or have none left. The page then works without it. */
function withStorage(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null;
  }
}

const store = () => withStorage((storage) => storage.setItem(STORED, settings));

export function restore() {
  const linked = location.hash.slice(1);
  settings = new URLSearchParams(linked || withStorage((storage) => storage.getItem(STORED)) || "");
  store();
  // Left in the address, the link would undo later changes at each reload.
  if (linked) history.replaceState(null, "", location.pathname);
  controls().forEach(fill);
  links.dispatchEvent(new Event("restore"));
}

addEventListener("hashchange", restore);
document.addEventListener("input", ({ target }) => {
  if (target.form === form && target.name) remember(target.name, valueOf(target));
});
