// The page's entry: the compose form and its buttons.

import "./clone.js";
import { stopComparison } from "./comparison.js";
import { attach, byId, element, notify } from "./dom.js";
import { audioIsRunning, device, wakeAudio } from "./player.js";
import { speak } from "./speaking.js";
import { loadVoices, voiceOption } from "./voices.js";

// A browser cannot slow a websocket down, so the page holds all of an utterance's audio.
const MOST_CHARACTERS = 5000;
const AUDIO_START_MS = 1000;

const notice = byId("notice");
const link = Object.assign(element("a"), { download: "legato.wav" });
let speaking; // the AbortController of the utterance under way
let lastRecording;

function setStatus(text, state) {
  byId("status").textContent = text;
  byId("status").dataset.state = state;
  if (state !== "busy") showSuspension();
}

function showSuspension() {
  byId("suspended").hidden = !speaking || audioIsRunning();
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
    options: { ...voiceOption(), speed: byId("speed").value, decoder: byId("decoder").value },
    tokensPerSecond: byId("paced").checked ? byId("rate").valueAsNumber : undefined,
  };
}

function keep(recording) {
  if (recording === lastRecording) return;
  lastRecording = recording;
  byId("download").disabled = false;
  setStatus("Speaking", "busy");
}

function end(status, state) {
  speaking = undefined;
  setStatus(status, state);
}

function stop() {
  stopComparison();
  if (!speaking) return;
  speaking.abort();
  end("Stopped", "idle");
}

async function start() {
  stop();
  notify(notice);
  const { signal } = (speaking = new AbortController());
  try {
    wakeAudio();
    setTimeout(showSuspension, AUDIO_START_MS);
    setStatus("Waiting for audio", "busy");
    const done = await speak(readRequest(), signal, keep);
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
byId("stop").addEventListener("click", stop);
byId("resume").addEventListener("click", wakeAudio);
byId("download").addEventListener("click", () => {
  attach(link, "href", lastRecording.toWav());
  link.click();
});
device.addEventListener("statechange", showSuspension);
addEventListener("pageshow", showSettings);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") stop();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    start();
  }
});

showSettings();
loadVoices().catch((error) => notify(notice, error.message));
