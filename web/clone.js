// Adds a voice from a clip that is uploaded or recorded.

import { addVoice } from "./api.js";
import { attach, byId, clearNotices, notify, onSubmit } from "./dom.js";
import { takeFloor } from "./floor.js";
import { loadVoices } from "./voices.js";

const LONGEST_RECORDING_MS = 20_000;

const [form, notice, button, preview] = ["clone", "clone-notice", "record", "preview"].map(byId);
let recorder;

function showClip() {
  const [clip] = byId("clip").files;
  preview.pause();
  preview.hidden = !clip;
  if (clip) attach(preview, "src", clip);
}

/** Resolves with the clip when the button is pressed again, or at the time limit. */
async function record() {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers allow recording only over HTTPS or on localhost. Upload a clip.");
  }
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch((error) => {
    throw new Error(`The microphone is not available (${error.message}). Upload a clip.`);
  });
  const limit = setTimeout(() => recorder.stop(), LONGEST_RECORDING_MS);
  try {
    recorder = new MediaRecorder(microphone);
    recorder.start();
    button.textContent = "Finish recording";
    const { data } = await new Promise((resolve) => (recorder.ondataavailable = resolve));
    return new File([data], "recording", { type: data.type });
  } finally {
    clearTimeout(limit);
    for (const track of microphone.getTracks()) track.stop();
    button.textContent = "Record";
  }
}

button.addEventListener("click", async () => {
  if (button.getAttribute("aria-pressed") === "true") return recorder?.stop();
  button.setAttribute("aria-pressed", "true");
  clearNotices();
  takeFloor();
  try {
    const transfer = new DataTransfer();
    transfer.items.add(await record());
    byId("clip").files = transfer.files;
    showClip();
  } catch (error) {
    notify(notice, error.message);
  } finally {
    button.removeAttribute("aria-pressed");
  }
});

const pausePreview = () => preview.pause();
preview.addEventListener("play", () => takeFloor(pausePreview));
byId("clip").addEventListener("change", showClip);

onSubmit(form, notice, async () => {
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
