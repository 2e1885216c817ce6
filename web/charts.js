// Canvas drawings. Colours come from the style sheet, so they follow light and dark.

const MARGIN = 8;

/** Clear a canvas at the screen's density. `pen` draws in CSS pixels, inside a margin. */
function surface(canvas) {
  const { clientWidth, clientHeight } = canvas;
  canvas.width = Math.round(clientWidth * devicePixelRatio);
  canvas.height = Math.round(clientHeight * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(MARGIN, MARGIN);
  const style = getComputedStyle(canvas);
  const use = (color) => (pen.fillStyle = pen.strokeStyle = style.getPropertyValue(`--${color}`));
  return { pen, use, width: clientWidth - 2 * MARGIN, height: clientHeight - 2 * MARGIN };
}

/** Call `draw` now, and again whenever `canvas` changes size or the colour scheme changes. */
export function keepDrawn(canvas, draw) {
  new ResizeObserver(draw).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
}

/**
 * Draw `peaks`, which cover `seconds`, mirrored about the middle. The canvas shows `span` seconds
 * starting at `from`. Up to `played` they take `color`; a peak of `scale` fills the height.
 */
export function drawWave(canvas, wave) {
  const { peaks, seconds, joins, span = seconds, from = 0 } = wave;
  const { played = seconds, scale = 1, color = "accent" } = wave;
  const { pen, use, width, height } = surface(canvas);
  const xOf = (time) => ((time - from) / span) * width;
  const binOf = (x) => Math.floor(((from + (x / width) * span) / seconds) * peaks.length);

  use("line");
  pen.fillRect(0, height / 2 - 0.5, width, 1);
  use("join");
  for (const x of joins.map((time) => Math.round(xOf(time)))) {
    if (x < 0 || x > width) continue;
    pen.globalAlpha = 0.25;
    pen.fillRect(x, -MARGIN, 1, height + 2 * MARGIN);
    pen.globalAlpha = 1;
    pen.fillRect(x - 0.5, -MARGIN, 2, MARGIN - 2);
  }
  const bars = (start, stop) => {
    for (let x = Math.max(0, Math.ceil(start)); x < Math.min(stop, width); x++) {
      const peak = Math.max(0, ...peaks.slice(binOf(x), Math.max(binOf(x + 1), binOf(x) + 1)));
      const size = Math.max(1, Math.min(1, peak / scale) * height);
      pen.fillRect(x, (height - size) / 2, 1, size);
    }
  };
  use(color);
  bars(0, xOf(played));
  use("pale");
  bars(xOf(played), xOf(seconds));
}

/** Draw seconds of audio `received` and `played` against the clock, as `{ at, seconds }` points. */
export function drawProgress(canvas, { received, played, span }) {
  const { pen, use, width, height } = surface(canvas);
  use("line");
  pen.fillRect(0, height, width, 1);
  if (!received.length || !played.length) return;
  const xOf = (at) => (at / span) * width;
  const yOf = (seconds) => height * (1 - seconds / received.at(-1).seconds);
  const now = xOf(played.at(-1).at);

  use("pale");
  pen.beginPath();
  let level = height;
  for (const { at, seconds } of received) {
    pen.lineTo(xOf(at), level);
    pen.lineTo(xOf(at), (level = yOf(seconds)));
  }
  pen.lineTo(now, level);
  pen.lineTo(now, height);
  pen.globalAlpha = 0.6;
  pen.fill();

  use("accent");
  pen.globalAlpha = 1;
  pen.lineWidth = 2;
  pen.lineJoin = pen.lineCap = "round";
  pen.beginPath();
  for (const { at, seconds } of played) pen.lineTo(xOf(at), yOf(seconds));
  pen.stroke();
}
