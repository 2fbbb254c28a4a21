const $ = (id) => document.getElementById(id);
const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));
const wall = $("wall");

let layout = ""; // as JSON, to notice an application that came back with another
let tiles = [];
let shown = 0; // the frame on the canvases

async function request(path, options) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(5000) });
  if (!response.ok) throw new Error(await response.text());
  return response;
}

function build({ Grid, Tile }) {
  wall.style.setProperty("--columns", Grid.X);
  wall.style.setProperty("--aspect", (Grid.X * Tile.X) / (Grid.Y * Tile.Y));
  $("size").textContent = `${Grid.X * Tile.X} × ${Grid.Y * Tile.Y} pixels`;
  tiles = Array.from({ length: Grid.X * Grid.Y }, (_, i) => {
    const [box, canvas, label] = ["div", "canvas", "span"].map((tag) => document.createElement(tag));
    box.className = "tile";
    box.append(canvas, label);
    canvas.width = Tile.X;
    canvas.height = Tile.Y;
    const x = (i % Grid.X) * Tile.X;
    const y = Math.floor(i / Grid.X) * Tile.Y;
    return { box, label, x, y, context: canvas.getContext("2d") };
  });
  wall.replaceChildren(...tiles.map((tile) => tile.box));
}

// A text that is written again loses its selection.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function setStatus(text, good) {
  setText($("status"), text);
  $("status").classList.toggle("good", good);
}

async function showFigures() {
  const asked = shown;
  const f = await (await request("figures")).json();
  if (layout !== JSON.stringify(f.Layout)) {
    layout = JSON.stringify(f.Layout);
    build(f.Layout);
  }
  if (f.Frame < asked) shown = 0; // a new application counts from 1
  const started = f.Frame > 0;
  tiles.forEach((tile, i) => {
    const out = started && !f.InStep[i];
    tile.box.classList.toggle("out", out);
    setText(tile.label, out ? `${i}: no signal` : `${i}`);
  });
  const inStep = f.InStep.filter(Boolean).length;
  const live = f.Rounds > 0 && inStep > 0;
  if (!started) setStatus("Waiting for the first frame", false);
  else if (inStep === 0) setStatus("No tile shows the wall", false);
  else setStatus(`${inStep} of ${tiles.length} tiles in step`, live && inStep === tiles.length);
  wall.classList.toggle("stale", !live);
  setText($("frame"), started ? `${f.Frame}` : "–");
  $("fps").textContent = live ? f.FPS.toFixed(1) : "–";
  $("latency").textContent = live ? `${f.Latency.Median.toFixed(2)} ms` : "–";
  $("skew").textContent = live ? `${f.Skew.Median.toFixed(2)} ms` : "–";
  await sleep(250);
}

function showEnded() {
  setStatus("The wall does not answer", false);
  wall.classList.add("stale");
  for (const id of ["fps", "latency", "skew"]) $(id).textContent = "–";
}

async function showPicture() {
  await new Promise(requestAnimationFrame); // a hidden tab asks for none
  const response = await request(`picture?after=${shown}`);
  if (response.status === 204) return;
  const picture = await createImageBitmap(await response.blob());
  for (const { context, x, y } of tiles) context.drawImage(picture, -x, -y);
  picture.close();
  shown = Number(response.headers.get("Wall-Frame"));
}

async function repeat(step, failed) {
  for (;;) {
    try {
      await step();
    } catch {
      failed?.();
      await sleep(1000);
    }
  }
}

// Turns add up while one is on its way, so a fast drag builds no queue.
let pending = null;
let sending = false;

async function turn(yaw, pitch) {
  pending = { Yaw: (pending?.Yaw ?? 0) + yaw, Pitch: (pending?.Pitch ?? 0) + pitch };
  if (sending) return;
  sending = true;
  while (pending) {
    const body = JSON.stringify(pending);
    pending = null;
    await request("turn", { method: "POST", body }).catch(showEnded);
  }
  sending = false;
}

let grip = null;
wall.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  wall.setPointerCapture(event.pointerId);
  grip = event;
  turn(0, 0);
});
wall.addEventListener("pointermove", (event) => {
  if (grip?.pointerId !== event.pointerId) return;
  const perPixel = Math.PI / Math.min(wall.clientWidth, wall.clientHeight);
  turn((event.clientX - grip.clientX) * perPixel, (event.clientY - grip.clientY) * perPixel);
  grip = event;
});
wall.addEventListener("lostpointercapture", () => (grip = null));
wall.addEventListener("keydown", (event) => {
  const by = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
  if (!by || event.altKey || event.metaKey) return;
  event.preventDefault();
  turn(...by);
});

repeat(showFigures, showEnded);
repeat(showPicture);
