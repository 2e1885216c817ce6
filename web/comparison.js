// "Hear the difference": shows and plays the two decodes that the server made of one sentence.

import { compare } from "./api.js";
import { drawWave, keepDrawn } from "./charts.js";
import { attach, byId, notify, onSubmit } from "./dom.js";
import { takeFloor } from "./floor.js";
import { firstLoad, pickedVoice, voiceOption } from "./voices.js";

const notice = byId("compare-notice");

class Panel {
  audio = new Audio();
  #part;
  #decode;
  #shared;

  constructor(figure) {
    this.#part = (selector) => figure.querySelector(selector);
    const button = this.#part("button");
    button.addEventListener("click", () => this.#toggle());
    this.audio.onplay = this.audio.onpause = () => {
      button.setAttribute("aria-pressed", !this.audio.paused);
      this.#animate();
    };
    keepDrawn(this.#part(".wave"), () => this.#draw());
  }

  show(decode, shared, caption) {
    this.#decode = decode;
    this.#shared = shared;
    const wav = Uint8Array.from(atob(decode.wav), (character) => character.charCodeAt(0));
    attach(this.audio, "src", new Blob([wav], { type: "audio/wav" }));
    this.#part("button").setAttribute("aria-pressed", false);
    this.#part(".hint").textContent = caption;
    this.#part(".verdict").textContent = verdict(decode.peak_error);
    this.#draw();
  }

  #toggle() {
    const wasPaused = this.audio.paused;
    takeFloor(() => this.audio.pause());
    if (!wasPaused) return;
    this.audio.currentTime = 0;
    this.audio.play().catch((error) => {
      if (error.name !== "AbortError") notify(notice, `Cannot play it: ${error.message}`);
    });
  }

  #animate() {
    this.#draw();
    if (!this.audio.paused) requestAnimationFrame(() => this.#animate());
  }

  #draw() {
    if (!this.#decode) return;
    const { seconds, joins, errorScale } = this.#shared;
    const { peaks, errors } = this.#decode;
    const played = this.audio.paused ? seconds : this.audio.currentTime;
    drawWave(this.#part(".wave"), { peaks, seconds, joins, played });
    const error = { peaks: errors, seconds, joins: [], scale: errorScale, color: "fault" };
    drawWave(this.#part(".error"), errors.some(Boolean) ? error : { ...error, color: "accent" });
  }
}

function verdict(error) {
  if (error === 0) return "Error: none. Every sample is identical.";
  const percent = Number((100 * error).toPrecision(2));
  return `Error: up to ${percent}% of the signal's peak.`;
}

const usual = new Panel(byId("usual"));
const exact = new Panel(byId("exact"));

onSubmit(byId("compare"), notice, async () => {
  for (const { audio } of [usual, exact]) audio.pause();
  byId("comparison").hidden = true; // It was of another sentence.
  const text = byId("sentence").value;
  await firstLoad;
  const [voice, decoder] = [pickedVoice()?.name ?? "the default voice", byId("decoder").value];
  const result = await compare({ text, decoder, ...voiceOption() });
  byId("compared").textContent = `Spoken by ${voice}, with the ${decoder} decoder.`;
  const errorScale = Math.max(result.usual.peak_error, result.exact.peak_error, 0.01);
  const shared = { ...result, errorScale };
  const ms = (seconds) => `${Math.round(1000 * seconds)} ms`;
  byId("comparison").hidden = false;
  usual.show(result.usual, shared, `Each chunk sees ${ms(result.context)} back and nothing ahead.`);
  exact.show(result.exact, shared, "Each chunk sees all that can affect it, on both sides.");
});
