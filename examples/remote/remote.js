// Turns the model of examples/wall. doc/reference/gateway.md says how to serve it.
import { Gateway } from "./collage.js";

/** @typedef {{Yaw: number, Pitch: number}} Camera */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {number} angle */
const degrees = (angle) => `${Math.round((angle * 180) / Math.PI) % 360}°`;

let gateway = new Gateway();
/** @type {ReturnType<Gateway["watch"]> | undefined} */
let camera;
/** @type {Camera | undefined} where the user has turned it, until the wall has followed */
let aim;
let refusal = "";

function show() {
  const problem = camera?.error?.message || refusal;
  const status = element("status");
  const text = problem || "Connected";
  if (status.textContent !== text) status.textContent = text;
  status.className = problem ? "" : "good";
  element("login").hidden = camera?.error?.status !== 401;
  if (!camera?.value) return;
  const { Yaw, Pitch } = camera.value;
  element("cube").style.transform = `rotateX(${-Pitch}rad) rotateY(${Yaw}rad)`;
  element("yaw").textContent = degrees(Yaw);
  element("pitch").textContent = degrees(Pitch);
}

/** @param {string} text why a change has failed */
function tell(text) {
  refusal = text;
  show();
}

/** @param {string} token */
function connect(token) {
  sessionStorage.setItem("token", token);
  camera?.close();
  gateway = new Gateway({ token });
  camera = gateway.watch("frame", { path: "Camera", onChange: show, onError: show });
}

/**
 * Has one change under way at a time, and gathers the moves that come meanwhile.
 * @param {number} right
 * @param {number} down
 */
async function turn(right, down) {
  const sending = aim !== undefined;
  const from = aim ?? camera?.value;
  if (!from || camera?.error) return;
  aim = { Yaw: (from.Yaw + right) % (2 * Math.PI), Pitch: Math.max(-1.5, Math.min(from.Pitch + down, 1.5)) };
  if (sending) return;
  try {
    for (let sent; sent !== aim; ) {
      sent = aim;
      await gateway.set("frame", "Camera", sent);
    }
  } catch (error) {
    tell(/** @type {Error} */ (error).message);
    setTimeout(tell, 3000, "");
  }
  aim = undefined;
}

const pad = element("pad");
let last = { x: 0, y: 0 };
pad.addEventListener("pointerdown", (event) => {
  if (!event.isPrimary) return;
  pad.setPointerCapture(event.pointerId);
  last = event;
});
pad.addEventListener("pointermove", (event) => {
  if (!event.isPrimary || !pad.hasPointerCapture(event.pointerId)) return;
  turn((event.x - last.x) / 100, (event.y - last.y) / 100);
  last = event;
});
pad.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: [-0.1, 0], ArrowRight: [0.1, 0], ArrowUp: [0, -0.1], ArrowDown: [0, 0.1] }[event.key];
  if (step) turn(step[0], step[1]);
});
element("login").onsubmit = (event) => {
  event.preventDefault();
  connect(/** @type {HTMLInputElement} */ (element("token")).value.trim());
};

// A link may hold the token after its #, which the browser sends to no server.
const linked = location.hash.match(/^#token=([!-~]+)$/)?.[1];
history.replaceState(null, "", location.pathname);
connect(linked ?? sessionStorage.getItem("token") ?? "");
