// The live picture of an utterance: its charts and its figures.

import { drawProgress, drawWave, keepDrawn } from "./charts.js";
import { byId, element } from "./dom.js";
import { Recording } from "./recording.js";

const SHORTEST_SPAN = 2;
const LONGEST_WAVE_SPAN = 15;
const PROGRESS_STEP = 0.05;

let recording = new Recording(1);
let played = []; // { at, seconds }

function draw() {
  const { peaks, seconds, arrivals } = recording;
  const position = played.at(-1) ?? { at: 0, seconds: 0 };
  const span = Math.min(Math.max(seconds, SHORTEST_SPAN), LONGEST_WAVE_SPAN);
  drawWave(byId("waveform"), {
    peaks,
    seconds,
    span,
    from: Math.max(0, Math.min(position.seconds - span / 2, seconds - span)),
    played: position.seconds,
    joins: arrivals.slice(0, -1).map((arrival) => arrival.seconds),
    scale: peaks.reduce((most, peak) => Math.max(most, peak), 0.25),
  });
  const finishesAt = position.at + seconds - position.seconds;
  drawProgress(byId("progress"), {
    received: arrivals,
    played,
    span: Math.max(finishesAt, SHORTEST_SPAN),
  });
}

keepDrawn(byId("waveform"), draw);

export function begin(next) {
  recording = next;
  played = [];
  for (const id of ["first-audio", "realtime-factor"]) byId(id).textContent = "–";
  showTimings({});
  draw();
}

/** Bring the picture up to `at` seconds after the first text was sent. */
export function update(player, at) {
  // The newest point follows the clock; it is kept once it is a step past the one before.
  if (played.length > 1 && played.at(-1).at - played.at(-2).at < PROGRESS_STEP) played.pop();
  played.push({ at, seconds: player.playedSeconds });
  byId("received").textContent = `${recording.seconds.toFixed(1)} s`;
  byId("played").textContent = `${player.playedSeconds.toFixed(1)} s`;
  byId("underruns").textContent = player.underruns;
  if (recording.arrivals.length) {
    const [first, last] = [recording.arrivals[0], recording.arrivals.at(-1)];
    byId("first-audio").textContent = milliseconds(1000 * first.at);
    byId("realtime-factor").textContent = `${(last.seconds / last.at).toFixed(1)}×`;
    draw();
  }
}

export function showTimings(timings) {
  const rows = Object.entries(timings).map(([stage, time]) => {
    const row = element("div");
    row.append(element("dt", stage.replaceAll("_", " ")), element("dd", milliseconds(time)));
    return row;
  });
  byId("timings").replaceChildren(...rows);
}

const milliseconds = (time) => `${time.toFixed(time < 10 ? 1 : 0)} ms`;
