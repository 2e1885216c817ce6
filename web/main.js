// The page's entry: the compose form and its buttons.

import "./clone.js";
import { showCode } from "./code.js";
import "./comparison.js";
import { attach, byId, clearNotices, element, notify, setStatus } from "./dom.js";
import { takeFloor } from "./floor.js";
import { readOptions } from "./options.js";
import { links, restore } from "./settings.js";
import { player, speak } from "./speaking.js";
import { firstLoad, refreshVoices, voiceOption } from "./voices.js";

// A browser cannot slow a websocket down, so the page holds all of an utterance's audio.
const MOST_CHARACTERS = 5000;
const AUDIO_START_MS = 1000;

const notice = byId("notice");
const link = element("a");
let speaking; // the AbortController of the utterance under way
let offered; // the recording that Download saves

function showSuspension() {
  byId("suspended").hidden = !speaking || !player.suspended;
}

function showSettings() {
  byId("speed-value").textContent = `${byId("speed").valueAsNumber.toFixed(2)}×`;
  byId("rate-value").textContent = byId("rate").value;
  byId("rate").disabled = !byId("paced").checked;
}

function readRequest() {
  const text = byId("text").value;
  if (!text.trim()) throw new Error("Type something to say.");
  if (text.length > MOST_CHARACTERS) {
    throw new Error(`This page takes ${MOST_CHARACTERS} characters. For more, use legato say.`);
  }
  return {
    text,
    options: { ...voiceOption(), ...readOptions() },
    tokensPerSecond: byId("paced").checked ? byId("rate").valueAsNumber : undefined,
  };
}

/** Only the latest request's recording can be saved. Its file's name says if it is not whole. */
function offer(recording, name = "legato.wav") {
  offered = recording;
  link.download = name;
  byId("download").disabled = !recording;
}

function showWarning({ control, message }) {
  byId("warning-notice").append(element("p", `Warning about ${control}: ${message}`));
}

const listenerFor = (request) => ({
  onAudio: () => setStatus("Speaking", "busy"),
  onWarning: showWarning,
  onWhole(recording, { seed }) {
    offer(recording);
    const options = { ...request.options, seed, sample_rate: recording.sampleRate };
    showCode({ ...request, options });
  },
  onCut(recording, error) {
    offer(recording, "legato-incomplete.wav");
    notify(notice, error.message);
  },
});

function end(status, state) {
  speaking = undefined;
  setStatus(status, state);
  showSuspension();
}

function stop() {
  if (!speaking) return;
  speaking.abort();
  end("Stopped", "idle");
}

async function speakForm(signal) {
  player.resume();
  await firstLoad;
  signal.throwIfAborted();
  const request = readRequest();
  const refreshed = refreshVoices();
  try {
    return await speak(request, signal, listenerFor(request));
  } catch (error) {
    if (error.code !== "unknown_voice") throw error;
    // The list was out of date. If that has moved the picker, it has also said so.
    await refreshed;
    if (signal.aborted || voiceOption().voice === request.options.voice) throw error;
    const again = readRequest();
    return speak(again, signal, listenerFor(again));
  }
}

async function start() {
  takeFloor(stop);
  stop();
  clearNotices();
  offer(undefined);
  showCode(undefined);
  const { signal } = (speaking = new AbortController());
  try {
    setTimeout(showSuspension, AUDIO_START_MS);
    setStatus("Waiting for audio", "busy");
    const done = await speakForm(signal);
    if (signal.aborted) return;
    if (done.truncated) notify(notice, "The model hit its length limit, so speech was cut short.");
    else if (!done.samples) notify(notice, "That text has nothing to say aloud.", { calm: true });
    end("Finished", "idle");
  } catch (error) {
    if (signal.aborted) return;
    notify(notice, error.message);
    end("Failed", "failed");
  }
}

byId("compose").addEventListener("submit", (event) => {
  event.preventDefault();
  start();
});
byId("compose").addEventListener("input", showSettings);
byId("stop").addEventListener("click", () => takeFloor());
byId("resume").addEventListener("click", () => player.resume());
byId("download").addEventListener("click", () => {
  attach(link, "href", offered.toWav());
  link.click();
});
player.addEventListener("statechange", showSuspension);
links.addEventListener("restore", showSettings);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") takeFloor();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    start();
  }
});

restore();
