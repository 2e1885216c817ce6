export type Encoding = "pcm_s16le" | "pcm_f32le" | "mulaw" | "alaw";

/** The options of `/v1/stream`. The server's `/openapi.json` describes each one. */
export interface Options {
  voice?: string;
  model?: string;
  sample_rate?: number;
  encoding?: Encoding;
  speed?: number;
  volume?: number;
  language?: string;
  instructions?: string;
  seed?: number | bigint | string;
  decoder?: "window" | "ring";
  chunk_frames?: number;
  frame_ms?: number;
  idle_ms?: number;
  eager?: boolean;
  normalize?: boolean;
  estimate_words?: boolean;
  phonemes?: boolean;
  pronunciations?: Record<string, string>;
  dictionaries?: string[];
  /** A model's own options, such as `temperature`. */
  [option: string]: unknown;
}

export interface ClientOptions extends Options {
  /** The server's address, with a proxy's prefix if there is one. */
  url?: string | URL;
  /** A key or a token, or a function that is asked for one at each utterance. */
  token?: string | (() => string | undefined | Promise<string | undefined>);
}

export interface SpeakOptions extends Options {
  /** Aborting it ends the server's work, and its reason is thrown. */
  signal?: AbortSignal;
}

/** A whole text, or fragments of any size, such as a language model's tokens. */
export type TextSource = string | Iterable<string> | AsyncIterable<string>;

export type Viseme =
  | "sil" | "PP" | "FF" | "TH" | "DD" | "kk" | "CH" | "SS"
  | "nn" | "RR" | "aa" | "E" | "ih" | "oh" | "ou";

export interface Phoneme {
  ipa: string;
  start: number;
  end: number;
  viseme: Viseme;
}

export interface Word {
  text: string;
  /** Seconds from the start of the utterance. */
  start: number;
  end: number;
  /** The word's place in the text, in code points. Index `[...text]`, not the string. */
  offset: number;
  length: number;
  /** Given with the option `phonemes`. */
  phonemes?: Phoneme[];
}

/** What the server sends, by type. */
export interface Messages {
  ready: { type: "ready"; protocol: number; voice: string; sample_rate: number; encoding: Encoding };
  segment: { type: "segment"; text: string; spoken: string; start: number };
  words: { type: "words"; words: Word[]; estimated?: boolean };
  mark: { type: "mark"; name: string; time: number };
  warning: { type: "warning"; control: string; message: string };
  /** Whole mono samples, in the encoding that `ready` gave. */
  audio: { type: "audio"; data: Uint8Array };
  done: {
    type: "done";
    samples: number;
    truncated: boolean;
    /** Give it as the option `seed` to repeat this utterance. */
    seed: number | string;
    /** Milliseconds in the server, by stage. */
    timings: Record<string, number>;
  };
}

export type Message = Messages[keyof Messages];

export class LegatoError extends Error {
  private constructor();
  /** One of the server's error codes, or `unreachable` or `connection_lost`. */
  code: string;
  /** The server's `error` message, if it sent one. */
  detail?: { code: string; message: string; ends_utterance: boolean; retry_after?: number };
}

export class Client {
  constructor(options?: ClientOptions);
  /** Yields the messages of one utterance, from `ready` to `done`. Leaving the loop cancels it. */
  speak(text: TextSource, options?: SpeakOptions): AsyncGenerator<Message, void, undefined>;
  /** Resolves with the whole utterance as a 16-bit WAV file. */
  wav(text: TextSource, options?: SpeakOptions): Promise<Blob>;
}
