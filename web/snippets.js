// Programs that repeat an utterance. Each takes `{ url, text, options, needsKey }`, and none holds
// the key itself. Every value goes through `literal`, so that no text can become code.

const KEY_VARIABLE = "LEGATO_API_KEY";
// Pasted as they are, these could drive a terminal or reorder what the reader sees.
const INVISIBLE = /[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]/g;

const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** JSON. Its strings, numbers and objects of strings are also Python's and JavaScript's. */
const literal = (value, indent) => JSON.stringify(value, null, indent).replace(INVISIBLE, escaped);

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

const forPython = (value) =>
  typeof value === "boolean" ? (value ? "True" : "False") : literal(value);

export function curl({ url, text, options: { voice, ...options }, needsKey }) {
  const body = { input: text, voice, response_format: "wav", stream: false, options };
  return [
    `curl --fail ${forShell(`${url}/v1/audio/speech`)}`,
    ...(needsKey ? [`-H "Authorization: Bearer $${KEY_VARIABLE}"`] : []),
    "-H 'Content-Type: application/json' -o speech.wav",
    `-d ${forShell(literal(body, 2))}`,
  ].join(" \\\n  ");
}

export function python({ url, text, options, needsKey }) {
  return [
    ...(needsKey ? ["import os", ""] : []),
    "from legato import BlockingClient",
    "",
    `text = ${literal(text)}`,
    "with BlockingClient(",
    `    ${literal(url)},`,
    ...(needsKey ? [`    api_key=os.environ["${KEY_VARIABLE}"],`] : []),
    ...Object.entries(options).map(([name, value]) => `    ${name}=${forPython(value)},`),
    ") as client:",
    '    client.save(text, "speech.wav")',
  ].join("\n");
}

export function javascript({ url, text, options, needsKey }) {
  return [
    'import { writeFile } from "node:fs/promises";',
    'import { Client } from "legato-client";',
    "",
    `const text = ${literal(text)};`,
    "const client = new Client({",
    `  url: ${literal(url)},`,
    ...(needsKey ? [`  token: process.env.${KEY_VARIABLE},`] : []),
    ...Object.entries(options).map(([name, value]) => `  ${name}: ${literal(value)},`),
    "});",
    'await writeFile("speech.wav", (await client.wav(text)).stream());',
  ].join("\n");
}
