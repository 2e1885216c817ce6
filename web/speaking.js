// Speaks one utterance on the page: joins the player to the transcript and the live picture.

import { currentKey, refusal } from "./api.js";
import { byId } from "./dom.js";
import * as live from "./live.js";
import { Player } from "./player.js";
import { Recording } from "./recording.js";
import { Transcript } from "./transcript.js";

export const player = new Player({ token: currentKey });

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
 * Resolves as `Player.speak` does. Aborting `signal` silences it. `onAudio` is called for each chunk,
 * and `onWhole` is given the recording once all of it has come.
 */
export async function speak({ text, options, tokensPerSecond }, signal, { onAudio, onWhole }) {
  player.resume();
  const recording = new Recording(player.sampleRate);
  const transcript = new Transcript(byId("transcript"));
  const over = new AbortController();
  let start, frame;
  const elapsed = () => (start === undefined ? 0 : (performance.now() - start) / 1000);
  const on = (type, take) =>
    player.addEventListener(type, ({ detail }) => take(detail), { signal: over.signal });

  on("segment", (message) => transcript.segment(message.text, recording.seconds));
  on("words", (message) => transcript.words(message.words));
  on("audio", (pcm) => {
    recording.add(pcm, elapsed());
    onAudio();
  });
  on("done", (message) => {
    live.showTimings(message.timings);
    if (message.samples) onWhole(recording);
  });

  function sent(token) {
    start ??= performance.now();
    transcript.sent(token);
  }
  function animate() {
    live.update(player, elapsed());
    transcript.show(player.heardSeconds);
    frame = requestAnimationFrame(animate);
  }
  function finish() {
    if (over.signal.aborted) return;
    over.abort();
    player.stop();
    cancelAnimationFrame(frame);
    live.update(player, elapsed());
    transcript.show(undefined);
  }

  const played = player.speak(paced(text, tokensPerSecond, over.signal, sent), options);
  live.begin(recording);
  animate();
  signal.addEventListener("abort", finish, { signal: over.signal });
  try {
    return await played;
  } catch (error) {
    throw error.detail ? refusal(error.detail) : error;
  } finally {
    finish();
  }
}
