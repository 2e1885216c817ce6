// The voice picker, and the key form that appears when the server asks for a key.

import { access, listVoices, useKey } from "./api.js";
import { byId, notify, onSubmit } from "./dom.js";

const picker = byId("voice");

/** The picked voice as an option for a request. Before the list has come, the server chooses. */
export const voiceOption = () => (picker.value ? { voice: picker.value } : {});

export async function loadVoices(picked) {
  const listing = await listVoices();
  const label = ({ name, language, category }) => {
    const detail = category === "cloned" ? "cloned" : language;
    return detail ? `${name} · ${detail}` : name;
  };
  picker.replaceChildren(...listing.voices.map((v) => new Option(label(v), v.voice_id)));
  picker.value = picked ?? listing.default;
  byId("clone").hidden = !listing.can_clone;
}

access.addEventListener("unauthorized", () => {
  byId("key-form").hidden = false;
  byId("key").focus();
});

onSubmit(byId("key-form"), byId("key-notice"), async () => {
  const key = byId("key").value.trim();
  if (/[^ -~]/.test(key)) throw new Error("An API key has only plain ASCII characters.");
  useKey(key);
  await loadVoices();
  byId("key-form").hidden = true;
  notify(byId("notice"));
  byId("text").focus();
});
