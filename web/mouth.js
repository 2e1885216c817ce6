// A small mouth that takes the shape of the sound being heard. The shapes are in mouth.css.

export class Mouth {
  #view;
  #phonemes = [];

  constructor(view) {
    this.#view = view;
  }

  words(words) {
    this.#phonemes.push(...words.flatMap((word) => word.phonemes ?? []));
    if (this.#phonemes.length) this.#view.hidden = false;
  }

  /** For a model that does not know its phonemes. */
  hide() {
    this.#view.hidden = true;
  }

  /** Take the shape of what is said at `seconds`, or rest if that is undefined. */
  show(seconds) {
    const sound = this.#phonemes.findLast(({ start }) => start < seconds);
    const viseme = sound && seconds < sound.end ? sound.viseme : "sil";
    if (this.#view.dataset.viseme !== viseme) this.#view.dataset.viseme = viseme;
  }
}
