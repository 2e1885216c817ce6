// Runs on the audio thread: plays the chunks it is sent back to back, and reports how far it is.

const REPORT_SAMPLES = 512;

class QueueProcessor extends AudioWorkletProcessor {
  queue = [];
  offset = 0; // into the first chunk
  played = 0;
  reported = 0;
  gaps = 0;
  starved = false;
  open = true;

  constructor() {
    super();
    this.port.onmessage = ({ data }) => {
      if (data) this.queue.push(data);
      else this.open = false;
    };
  }

  process(_inputs, [[output]]) {
    const filled = this.fill(output);
    if (filled && this.starved) this.gaps += 1;
    this.played += filled;
    this.starved = this.played > 0 && filled < output.length;
    if (filled && (!this.queue.length || this.played - this.reported >= REPORT_SAMPLES)) {
      this.reported = this.played;
      this.port.postMessage({ played: this.played, gaps: this.gaps });
    }
    return this.open;
  }

  fill(output) {
    let filled = 0;
    while (filled < output.length && this.queue.length) {
      const part = this.queue[0].subarray(this.offset, this.offset + output.length - filled);
      output.set(part, filled);
      filled += part.length;
      this.offset += part.length;
      if (this.offset === this.queue[0].length) {
        this.queue.shift();
        this.offset = 0;
      }
    }
    return filled;
  }
}

registerProcessor("queue", QueueProcessor);
