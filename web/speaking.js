// Speaks one utterance on the page: joins the player to the transcript and the live picture.

import { currentKey, refusal } from "./api.js";
import { byId } from "./dom.js";
import * as live from "./live.js";
import { Mouth } from "./mouth.js";
import { Player } from "./player.js";
import { Recording } from "./recording.js";
import { Transcript } from "./transcript.js";

export const player = new Player({ token: currentKey });

// When the words' place is off the screen, the style sheet keeps them at its top edge.
new IntersectionObserver(
  (changes) => byId("reading").classList.toggle("away", changes.at(-1).intersectionRatio < 0.95),
  { threshold: 0.95, rootMargin: "0px 0px -48px" },
).observe(byId("reading"));

const inWords = (error) => (error.detail ? refusal(error.detail) : error);

/** Cut text about as a language model's tokenizer does: a few letters, led by their space. */
const tokenize = (text) => text.match(/\s*(?:[\p{L}\p{M}]{1,6}|\S)|\s+/gu);

async function* paced(text, tokensPerSecond, signal, onSend) {
  const start = performance.now();
  for (const [index, token] of (tokensPerSecond ? tokenize(text) : [text]).entries()) {
    // By the clock, since a background tab's timers fire only once a second.
    const wait = start + (1000 * index) / tokensPerSecond - performance.now();
    if (wait > 0) await new Promise((resolve) => setTimeout(resolve, wait));
    if (signal.aborted) return;
    onSend(token);
    yield token;
  }
}

/**
 * Resolves as `Player.speak` does. Aborting `signal` silences it. The `listener` hears of each chunk
 * and each warning, and is given the recording when it ends with `done` or is cut short by an error.
 */
export async function speak({ text, options, tokensPerSecond }, signal, listener) {
  const recording = new Recording(player.sampleRate);
  const transcript = new Transcript(byId("transcript"));
  const mouth = new Mouth(byId("mouth"));
  const over = new AbortController();
  let start, frame;
  const elapsed = () => (start === undefined ? 0 : (performance.now() - start) / 1000);
  const on = (type, take) =>
    player.addEventListener(type, ({ detail }) => take(detail), { signal: over.signal });

  on("segment", (message) => transcript.segment(message.text, message.start));
  on("words", ({ words }) => {
    transcript.words(words);
    mouth.words(words);
  });
  // It is the page that asks for phonemes, so their lack is no news to the user.
  on("warning", (each) => (each.control === "phonemes" ? mouth.hide() : listener.onWarning(each)));
  on("error", (error) => recording.seconds && listener.onCut(recording, inWords(error)));
  on("audio", (pcm) => {
    recording.add(pcm, elapsed());
    listener.onAudio();
  });
  on("done", (message) => {
    live.showTimings(message.timings);
    if (message.samples) listener.onWhole(recording, message);
  });

  function sent(token) {
    start ??= performance.now();
    transcript.sent(token);
  }
  function animate() {
    live.update(player, elapsed());
    transcript.show(player.heardSeconds);
    mouth.show(player.heardSeconds);
    frame = requestAnimationFrame(animate);
  }
  function finish() {
    if (over.signal.aborted) return;
    over.abort();
    player.stop();
    cancelAnimationFrame(frame);
    live.update(player, elapsed());
    transcript.show(undefined);
    mouth.show(undefined);
  }

  const tokens = paced(text, tokensPerSecond, over.signal, sent);
  const played = player.speak(tokens, { ...options, phonemes: true });
  live.begin(recording);
  animate();
  signal.addEventListener("abort", finish, { signal: over.signal });
  try {
    return await played;
  } catch (error) {
    throw inWords(error);
  } finally {
    finish();
  }
}
