// The voice picker, and the key form that appears when the server asks for a key.

import { access, deleteVoice, listVoices, useKey } from "./api.js";
import { byId, clearNotices, notify, onSubmit } from "./dom.js";

const [picker, remove, notice] = ["voice", "delete-voice", "notice"].map(byId);
let voices = [];
let newest; // the latest request for the list, since answers may cross

const picked = () => voices.find((voice) => voice.voice_id === picker.value);

/** The picked voice as an option for a request. Before the list has come, the server chooses. */
export const voiceOption = () => (picker.value ? { voice: picker.value } : {});

function label({ name, language, category }) {
  const detail = category === "cloned" ? "cloned" : language;
  return detail ? `${name} · ${detail}` : name;
}

function showRemove() {
  remove.hidden = picked()?.category !== "cloned";
}

function show(listing) {
  const before = picked();
  // Replacing the options would close the picker while it is open.
  if (JSON.stringify(listing.voices) !== JSON.stringify(voices)) {
    voices = listing.voices;
    picker.replaceChildren(...voices.map((voice) => new Option(label(voice), voice.voice_id)));
    picker.value = before?.voice_id;
  }
  if (!picked()) {
    picker.value = listing.default;
    const instead = picked() ? `, so ${picked().name} is picked` : "";
    const news = before && `${before.name} is no longer here${instead}.`;
    if (news) notify(notice, news, { calm: true });
  }
  byId("clone").hidden = !listing.can_clone;
}

/** Fetch the list again, keeping the picked voice unless another is `wanted`. */
export async function loadVoices(wanted) {
  const request = (newest = listVoices());
  await request;
  show(await newest);
  if (wanted) picker.value = wanted;
  showRemove();
}

/** The server may have restarted. If it is out of reach, whatever needs it will say so. */
export const refreshVoices = () => loadVoices().catch(() => {});

for (const target of [window, picker]) target.addEventListener("focus", refreshVoices);
document.addEventListener("visibilitychange", () => document.hidden || refreshVoices());
picker.addEventListener("change", showRemove);

remove.addEventListener("click", async () => {
  const { voice_id, name } = picked();
  if (!confirm(`Delete ${name} from the server, for everyone? This cannot be undone.`)) return;
  clearNotices();
  try {
    await deleteVoice(voice_id);
    await loadVoices();
    notify(notice, `Deleted ${name}.`, { calm: true });
    picker.focus();
  } catch (error) {
    notify(notice, error.message);
    refreshVoices();
  }
});

access.addEventListener("unauthorized", () => {
  if (!byId("key-form").hidden) return;
  byId("key-form").hidden = false;
  byId("key").focus();
});

onSubmit(byId("key-form"), byId("key-notice"), async () => {
  const key = byId("key").value.trim();
  if (/[^ -~]/.test(key)) throw new Error("An API key has only plain ASCII characters.");
  useKey(key);
  await loadVoices();
  byId("key-form").hidden = true;
  byId("text").focus();
});
