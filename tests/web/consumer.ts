// A user's program, compiled against the packed types and run in Node. It prints what it saw.

import { Client, LegatoError, type Message, type Word } from "legato-client";
import { Player } from "legato-client/player";

declare const process: { argv: string[] };
const [url, token] = process.argv.slice(2);
const client = new Client({ url, token: async () => token, seed: 7n, sample_rate: 8000 });

async function* tokens() {
  yield* ["🙂 Hello th", "ere, SQL."];
}

async function* broken() {
  yield "Hello. ";
  throw new RangeError("The language model failed.");
}

async function failure(work: Promise<unknown>) {
  const error = await work.then(() => new Error(), (error: Error) => error);
  return error instanceof LegatoError ? error.code : error.name;
}

const messages: Message[] = [];
for await (const message of client.speak(tokens(), { pronunciations: { SQL: "a" } })) {
  messages.push(message);
}
const words: Word[] = messages.flatMap((each) => (each.type === "words" ? each.words : []));
const audio = messages.flatMap((each) => (each.type === "audio" ? [...each.data] : []));

for await (const { type } of client.speak("forever")) if (type === "audio") break;

const aborted = new AbortController();
async function abortMidway() {
  for await (const { type } of client.speak("forever", { signal: aborted.signal })) {
    if (type === "audio") aborted.abort();
  }
}

// More than the client sends ahead of its speech, and than this server takes in one message.
const book = `Hi.${" ".repeat(40_000)}Bye.`;

console.log(
  JSON.stringify({
    first: messages[0],
    last: messages.at(-1),
    words: words.map(({ text, offset }) => [text, offset]),
    audio,
    book: (await client.wav(book)).size,
    failures: [
      await failure(abortMidway()),
      await failure(client.wav(broken())),
      await failure(client.wav("explode")),
      await failure(client.wav("Hi.", { level: 99 })),
      await failure(new Client({ url, token: "wrong" }).wav("Hi.")),
    ],
  }),
);

// It is never called. The compiler must accept the first lines, and refuse the others.
export async function inBrowser(player = new Player({ voice: "tone" })) {
  player.addEventListener("words", ({ detail }) => detail.words[0].phonemes?.[0].viseme);
  (await player.speak(["Hi."]))?.seed;
  // @ts-expect-error
  player.addEventListener("segment", ({ detail }: CustomEvent<Int16Array>) => detail);
  // @ts-expect-error
  client.speak("Hi.", { speed: "fast" });
}
