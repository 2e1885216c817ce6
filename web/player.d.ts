import type { ClientOptions, LegatoError, Messages, Options, TextSource } from "./client.js";

/** The `detail` of each event. */
export interface PlayerEvents extends Omit<Messages, "audio"> {
  audio: Int16Array;
  error: LegatoError;
  statechange: null;
}

/** Plays one utterance at a time, in a browser. */
export class Player extends EventTarget {
  constructor(options?: ClientOptions);
  /** Resolves with `done` once all has played, or with null if it was stopped. */
  speak(text: TextSource, options?: Options): Promise<Messages["done"] | null>;
  /** Fall silent at once, and end the server's work. */
  stop(): void;
  /** Browsers start audio only inside a click or a key press. `speak` does this too. */
  resume(): void;
  readonly suspended: boolean;
  /** Known once `resume` or `speak` has been called. */
  readonly sampleRate: number | undefined;
  readonly playedSeconds: number;
  /** Allows for the device's delay. Compare the times of words with this. */
  readonly heardSeconds: number;
  readonly underruns: number;
  addEventListener<Type extends keyof PlayerEvents>(
    type: Type,
    listener: (event: CustomEvent<PlayerEvents[Type]>) => void,
    options?: boolean | AddEventListenerOptions,
  ): void;
  addEventListener(...given: Parameters<EventTarget["addEventListener"]>): void;
  removeEventListener<Type extends keyof PlayerEvents>(
    type: Type,
    listener: (event: CustomEvent<PlayerEvents[Type]>) => void,
    options?: boolean | EventListenerOptions,
  ): void;
  removeEventListener(...given: Parameters<EventTarget["removeEventListener"]>): void;
}
