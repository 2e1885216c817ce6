// The voice picker, and the key form that appears when the server asks for a key.

import { access, deleteVoice, listSchemas, listVoices, useKey } from "./api.js";
import { byId, clearNotices, element, notify, onSubmit } from "./dom.js";
import { showOptions } from "./options.js";
import { links, recall, remember } from "./settings.js";

const MOST_WITHOUT_FILTER = 6;
const LANGUAGES = new Intl.DisplayNames("en", { type: "language", languageDisplay: "standard" });

const [picker, filter, remove, notice] = ["voice", "filter", "delete-voice", "notice"].map(byId);
let listing = { voices: [] };
let schemas;
let newest; // the latest request for the list, since answers may cross

const find = (id) => listing.voices.find((voice) => voice.voice_id === id);

export const pickedVoice = () => find(picker.value);

/** The picked voice as an option for a request. Before the list has come, the server chooses. */
export const voiceOption = () => (picker.value ? { voice: picker.value } : {});

function languageName(tag) {
  try {
    return tag ? LANGUAGES.of(tag) : "Any language";
  } catch {
    return tag; // espeak-ng has tags that are not BCP 47.
  }
}

const isCloned = (voice) => voice?.category === "cloned";
const groupOf = (voice) =>
  `${voice.model} · ${isCloned(voice) ? "Cloned voices" : languageName(voice.language)}`;
const labelOf = (voice) => (isCloned(voice) ? `${voice.name} · cloned` : voice.name);
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function matchesFilter(voice) {
  const about = folded(`${voice.voice_id} ${voice.name} ${voice.language ?? ""} ${groupOf(voice)}`);
  return folded(filter.value).split(/\s+/).every((word) => about.includes(word));
}

/** Models and their languages stay in the server's order, which puts each default first. */
function groupsOf(voices) {
  const models = [...new Set(voices.map((voice) => voice.model))];
  const order = (a, b) => models.indexOf(a.model) - models.indexOf(b.model);
  const groups = new Map();
  for (const voice of voices.toSorted(order)) {
    const label = groupOf(voice);
    if (!groups.has(label)) groups.set(label, Object.assign(element("optgroup"), { label }));
    groups.get(label).append(new Option(labelOf(voice), voice.voice_id));
  }
  return groups.values();
}

/** List the voices that pass the filter, and pick `voice` or else the first of them. */
function list(voice) {
  const { voices } = listing;
  const matches = voices.filter(matchesFilter);
  const listed = matches.length || !voice ? matches : [voice];
  picker.replaceChildren(...groupsOf(listed));
  picker.value = (listed.includes(voice) ? voice : listed[0])?.voice_id;
  filter.parentNode.hidden = voices.length <= MOST_WITHOUT_FILTER && !filter.value;
  byId("matches").textContent = filter.value && `${matches.length} of ${voices.length} voices match.`;
  showPicked();
}

function showPicked() {
  remove.hidden = !pickedVoice()?.is_owner;
  if (schemas && pickedVoice()) showOptions(schemas, pickedVoice().model);
}

/** Pick the voice `id`. If there is none, say so by its `name`, and pick the default. */
function pick(id, name = id) {
  const voice = find(id) ?? find(listing.default);
  if (voice && !matchesFilter(voice)) filter.value = "";
  list(voice);
  if (id) remember("voice", voice?.voice_id);
  if (id && !find(id)) {
    const instead = voice ? `, so ${voice.name} is picked` : "";
    notify(notice, `${name} is no longer here${instead}.`, { calm: true });
  }
}

/** Resolves with the list, and if that has changed, with the description of its models. */
async function fetchVoices() {
  const fetched = await listVoices();
  const isSame = JSON.stringify(fetched) === JSON.stringify(listing);
  if (isSame && schemas) return [listing, schemas];
  // A proxy may not pass the description on. The page then speaks without fields for options.
  return [fetched, await listSchemas().catch(() => undefined)];
}

/** Fetch the list again, keeping the picked voice unless another is `wanted`. */
export async function loadVoices(wanted) {
  const request = (newest = fetchVoices());
  await request;
  const answer = await newest;
  // Replacing the options would close the picker while it is open.
  if (answer[0] === listing && !wanted) return;
  const before = pickedVoice();
  [listing, schemas] = answer;
  pick(wanted ?? before?.voice_id ?? recall("voice"), before?.name);
  byId("clone").hidden = !listing.can_clone;
}

/** Until this settles, the form lacks its voice and that model's options. */
export const firstLoad = loadVoices().catch((error) => notify(notice, error.message));

/** The server may have restarted. If it is out of reach, whatever needs it will say so. */
export const refreshVoices = () => loadVoices().catch(() => {});

for (const target of [window, picker]) target.addEventListener("focus", refreshVoices);
document.addEventListener("visibilitychange", () => document.hidden || refreshVoices());
picker.addEventListener("change", () => {
  remember("voice", picker.value);
  showPicked();
});
filter.addEventListener("input", () => {
  list(pickedVoice());
  remember("voice", picker.value);
});
links.addEventListener("restore", () => listing.voices.length && pick(recall("voice")));

remove.addEventListener("click", async () => {
  const { voice_id, name } = pickedVoice();
  if (!confirm(`Delete ${name} from the server? This cannot be undone.`)) return;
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
