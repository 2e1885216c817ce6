// Speaks one utterance: joins the stream to the player, the transcript and the live picture.

import { byId } from "./dom.js";
import * as live from "./live.js";
import { createPlayer } from "./player.js";
import { Recording } from "./recording.js";
import { streamSpeech } from "./stream.js";
import { Transcript } from "./transcript.js";

/**
 * Resolves with the server's `done` message when the last sample has played. Aborting `signal`
 * silences it. `onAudio` is given the recording whenever that grows.
 */
export async function speak(request, signal, onAudio) {
  const player = await createPlayer();
  if (signal.aborted) player.close();
  signal.throwIfAborted();

  const recording = new Recording(player.sampleRate);
  const transcript = new Transcript(byId("transcript"));
  let start;
  const elapsed = () => (start === undefined ? 0 : (performance.now() - start) / 1000);
  const listener = {
    sent(text) {
      start ??= performance.now();
      transcript.sent(text);
    },
    segment: (text) => transcript.segment(text, recording.seconds),
    words: (words) => transcript.words(words),
    audio(pcm) {
      recording.add(pcm, elapsed());
      player.push(pcm);
      onAudio(recording);
    },
  };

  let frame;
  function animate() {
    live.update(player, elapsed());
    transcript.show(player.heardSeconds);
    frame = requestAnimationFrame(animate);
  }
  function finish() {
    player.close();
    cancelAnimationFrame(frame);
    live.update(player, elapsed());
    transcript.show(undefined);
  }

  live.begin(recording);
  animate();
  signal.addEventListener("abort", finish);
  try {
    const options = { ...request.options, sample_rate: player.sampleRate };
    const done = await streamSpeech({ ...request, options }, listener, signal);
    live.showTimings(done.timings);
    await player.drain();
    return done;
  } finally {
    signal.removeEventListener("abort", finish);
    if (!signal.aborted) finish();
  }
}
