// Runs before the page. It records what the server sends and what reaches the audio output, and can
// replay the stream on a schedule. `settings` is put in front of it by the test.

const probe = (window.probe = { sent: [], output: [], lateness: 0, resumedInClick: false });

const TAP = `registerProcessor("tap", class extends AudioWorkletProcessor {
  process([[input]]) { this.port.postMessage(input ?? new Float32Array(128)); return true; }
});`;

// Without a graphics card, drawing every frame would take the time that the schedule needs.
window.requestAnimationFrame = (draw) => setTimeout(draw, 250);
window.cancelAnimationFrame = clearTimeout;

const workletOf = Object.getOwnPropertyDescriptor(BaseAudioContext.prototype, "audioWorklet").get;
if (!settings.worklet) delete BaseAudioContext.prototype.audioWorklet;

window.AudioContext = class extends AudioContext {
  #bus = new GainNode(this, { channelCount: 1, channelCountMode: "explicit" });

  constructor(options) {
    super({ sampleRate: settings.rate, ...options });
    probe.context = this;
    const module = URL.createObjectURL(new Blob([TAP], { type: "text/javascript" }));
    probe.tapped = workletOf.call(this).addModule(module).then(() => {
      const tap = new AudioWorkletNode(this, "tap");
      tap.port.onmessage = ({ data }) => probe.output.push(data);
      this.#bus.connect(tap).connect(super.destination);
    });
    // The page closes a context whose rate it cannot use.
    probe.tapped.catch((error) => this.state === "closed" || reportError(error));
  }

  get destination() {
    return this.#bus;
  }

  resume() {
    probe.resumedInClick ||= ["click", "submit"].includes(window.event?.type);
    return super.resume();
  }
};

probe.hasSounded = () => probe.output.some((block) => block.some(Boolean));

/** Deliver audio no faster than it plays, each chunk later still by the next of `delays`. */
async function replay(messages, deliver) {
  await probe.tapped;
  const start = performance.now();
  let [position, index] = [0, 0];
  for (const data of messages) {
    if (data instanceof ArrayBuffer) {
      const due = start + position + settings.delays[index++ % settings.delays.length];
      if (due > performance.now()) await new Promise((go) => setTimeout(go, due - performance.now()));
      probe.lateness = Math.max(probe.lateness, performance.now() - start - position);
      position += (1000 * (data.byteLength / 2)) / probe.context.sampleRate;
    }
    probe.soundedBeforeEnd = probe.hasSounded();
    deliver({ data });
  }
}

window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url + (settings.query ?? ""));
  }

  set onmessage(deliver) {
    const held = [];
    super.onmessage = deliver && ((event) => {
      const { type } = event.data instanceof ArrayBuffer ? {} : JSON.parse(event.data);
      if (!type) probe.sent.push(new Int16Array(event.data.slice()));
      if (!settings.delays || type === "ready" || type === "error") return deliver(event);
      held.push(event.data);
      if (type === "done") replay(held, deliver);
    });
  }
};

probe.base64 = async (name) => {
  const reader = new FileReader();
  reader.readAsDataURL(new Blob(probe[name]));
  await new Promise((resolve) => (reader.onload = resolve));
  return reader.result.split(",")[1];
};
