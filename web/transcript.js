// Shows the text as it is sent and highlights the word being heard. For a model that gives no word
// times it highlights the segment.

import { element } from "./dom.js";

export class Transcript {
  #view;
  #waiting = new Text(); // sent, and not yet part of a segment
  #unmatched = new Text(); // the end of the newest segment, after its last timed word
  #offset = 0; // where that begins in the whole text, in code points
  #cues = [];
  #current;

  constructor(view) {
    this.#view = view;
    view.replaceChildren(this.#waiting);
  }

  sent(text) {
    this.#waiting.appendData(text);
  }

  segment(text, start) {
    const node = element("span", "", "segment");
    this.#offset += [...this.#unmatched.data].length;
    this.#unmatched = node.appendChild(new Text(text));
    this.#waiting.deleteData(0, text.length);
    this.#waiting.before(node);
    this.#cues.push({ node, start });
  }

  words(words) {
    const segment = this.#unmatched.parentNode;
    if (words.length && this.#cues.at(-1)?.node === segment) this.#cues.pop();
    for (const { offset, length, start } of words) {
      const rest = [...this.#unmatched.data];
      const units = (count) => rest.slice(0, count).join("").length;
      const index = offset - this.#offset;
      if (index < 0) continue;
      const word = this.#unmatched.splitText(units(index));
      this.#unmatched = word.splitText(units(index + length) - units(index));
      this.#offset = offset + length;
      const node = element("span", word.data);
      word.replaceWith(node);
      this.#cues.push({ node, start });
    }
  }

  /** Highlight what is being said at `seconds`, or nothing if that is undefined. */
  show(seconds) {
    const node = this.#cues.findLast((cue) => cue.start < seconds)?.node;
    if (node === this.#current) return;
    this.#current?.removeAttribute("aria-current");
    this.#current = node;
    if (!node) return;
    node.setAttribute("aria-current", "true");
    // Scrolling by whole lines keeps one line above in view, and never moves the page itself.
    const line = parseFloat(getComputedStyle(this.#view).lineHeight);
    this.#view.scrollTop = (Math.floor(node.offsetTop / line) - 1) * line;
  }
}
