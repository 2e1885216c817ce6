// One sound at a time: the stream, a comparison, a clip's preview or the microphone.

let holder;

/** Silence whatever has the floor. `silence` is called when something else takes it. */
export function takeFloor(silence) {
  const earlier = holder;
  holder = silence;
  if (earlier !== silence) earlier?.();
}
