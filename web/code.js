// "Take it with you": the code and the link that give what was just heard.

import { currentKey } from "./api.js";
import { byId } from "./dom.js";
import { linkTo } from "./settings.js";
import { curl, javascript, python } from "./snippets.js";

const COPIED_MS = 2000;
const PACED = "It sends the text at once, so the speech may be divided at other places.";

function link({ text, options: { sample_rate, ...options }, tokensPerSecond }) {
  const written = Object.entries(options).map(([name, value]) => [
    name,
    typeof value === "object" ? JSON.stringify(value) : value,
  ]);
  const pacing = tokensPerSecond && { paced: true, tokens_per_second: tokensPerSecond };
  return linkTo({ ...Object.fromEntries(written), ...pacing, text });
}

const FORMS = {
  curl: [curl, "Run it in a shell such as bash. It saves speech.wav."],
  python: [python, "It needs the legato package, and saves speech.wav."],
  javascript: [javascript, "Run it in Node, with the package that npm pack makes of Legato."],
  link: [link, "It opens this page with the same text, settings and seed. It holds no key."],
};

const [view, copy, forms] = ["snippet", "copy", "forms"].map(byId);
let heard;

function show() {
  const [write, advice] = FORMS[forms.querySelector(":checked").value];
  const url = new URL(".", location.href);
  const server = { url: url.origin + url.pathname.slice(0, -1), needsKey: Boolean(currentKey()) };
  const caveat = heard?.tokensPerSecond && write !== link ? ` ${PACED}` : "";
  view.textContent = heard ? write({ ...heard, ...server }) : "";
  byId("advice").textContent = advice + caveat;
  copy.disabled = !heard;
}

/** `request` has all that repeats an utterance, even its seed. With none, nothing is offered. */
export function showCode(request) {
  heard = request;
  show();
}

forms.addEventListener("change", show);
copy.addEventListener("click", async () => {
  try {
    await navigator.clipboard.writeText(view.textContent);
    copy.textContent = "Copied";
  } catch {
    // Browsers offer the clipboard only over HTTPS and on localhost.
    getSelection().selectAllChildren(view);
    copy.textContent = "Selected";
  }
  setTimeout(() => (copy.textContent = "Copy"), COPIED_MS);
});
show();
