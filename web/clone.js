// Adds a voice from a clip that is uploaded or recorded.

import { addVoice } from "./api.js";
import { attach, byId, clearNotices, notify, onSubmit } from "./dom.js";
import { takeFloor } from "./floor.js";
import { loadVoices } from "./voices.js";

const LONGEST_RECORDING_MS = 20_000;

const [form, notice, button, preview] = ["clone", "clone-notice", "record", "preview"].map(byId);
let recording; // the one under way: a way to `finish` it, and a promise that it is `kept`

function showClip() {
  const [clip] = byId("clip").files;
  preview.pause();
  preview.hidden = !clip;
  if (clip) attach(preview, "src", clip);
}

/** Resolves with the clip when `signal` aborts, or at the time limit. */
async function record(signal) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow recording only over HTTPS or on localhost. Upload a clip.");
  }
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`The microphone is not available (${error.message}). Upload a clip.`);
  });
  let limit;
  try {
    if (signal.aborted) throw new Error("The recording was stopped before it began.");
    const recorder = new MediaRecorder(microphone);
    recorder.start();
    signal.addEventListener("abort", () => recorder.stop());
    limit = setTimeout(() => recorder.stop(), LONGEST_RECORDING_MS);
    button.textContent = "Finish recording";
    const { data } = await new Promise((resolve) => (recorder.ondataavailable = resolve));
    return new File([data], "recording", { type: data.type });
  } finally {
    clearTimeout(limit);
    for (const track of microphone.getTracks()) track.stop();
    button.textContent = "Record";
  }
}

/** Record a clip, and put it in place of the one that was chosen. */
async function keepRecording(signal) {
  button.setAttribute("aria-pressed", "true");
  try {
    const transfer = new DataTransfer();
    transfer.items.add(await record(signal));
    byId("clip").files = transfer.files;
    showClip();
  } finally {
    recording = undefined;
    button.removeAttribute("aria-pressed");
  }
}

button.addEventListener("click", () => {
  if (recording) return recording.finish();
  const finished = new AbortController();
  const finish = () => finished.abort();
  clearNotices();
  takeFloor(finish);
  recording = { finish, kept: keepRecording(finished.signal) };
  recording.kept.catch((error) => notify(notice, error.message));
});

const pausePreview = () => preview.pause();
preview.addEventListener("play", () => takeFloor(pausePreview));
byId("clip").addEventListener("change", showClip);

onSubmit(form, notice, async () => {
  recording?.finish();
  await recording?.kept;
  const [clip] = byId("clip").files;
  if (!clip) throw new Error("Record or choose a clip first.");
  const fields = new FormData();
  fields.set("clip", clip);
  fields.set("name", byId("clone-name").value);
  const transcript = byId("clone-words").value.trim();
  if (transcript) fields.set("transcript", transcript);
  const voice = await addVoice(fields);
  await loadVoices(voice.voice_id);
  form.reset();
  showClip();
  notify(notice, `Added ${voice.name}, and picked it as the voice.`, { calm: true });
});
