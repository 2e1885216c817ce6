// The few things that every part of the page does to the document. Text is only ever set as text.

export const byId = (id) => document.getElementById(id);

export function element(tag, text = "", className = "") {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.textContent = text;
  return made;
}

/** Show an error, or with `calm` a plain message, in a notice. No text hides it. */
export function notify(notice, text = "", { calm = false } = {}) {
  notice.textContent = text;
  notice.classList.toggle("calm", calm);
  if (text) notice.scrollIntoView({ block: "nearest" });
}

/** Whatever the user does next, the messages about what came before are over. */
export function clearNotices() {
  for (const notice of document.querySelectorAll(".notice[id$=notice]")) notify(notice);
  const status = byId("status");
  if (status.dataset.state === "failed") setStatus("Ready", "idle");
}

export function setStatus(text, state) {
  if (byId("status").textContent !== text) byId("status").textContent = text;
  byId("status").dataset.state = state;
}

/** Run `action` on submit, one at a time, and put what it throws into `notice`. */
export function onSubmit(form, notice, action) {
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (form.getAttribute("aria-busy") === "true") return;
    form.setAttribute("aria-busy", "true");
    clearNotices();
    try {
      await action();
    } catch (error) {
      notify(notice, error.message);
    } finally {
      form.removeAttribute("aria-busy");
    }
  });
}

/** Point a link or an audio element at `blob`, freeing the one it held. */
export function attach(target, property, blob) {
  URL.revokeObjectURL(target[property]);
  target[property] = URL.createObjectURL(blob);
}
