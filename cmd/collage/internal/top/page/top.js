// Peers' text reaches the page only through append and textContent, which never parse it.
const main = document.querySelector("main");
const verdict = document.querySelector("#verdict");
const pause = document.querySelector("#pause");
let paused = false;
let shown = null;

// Control characters are spelled out: some would turn the text around them.
const safe = (text) => String(text).replace(/[\p{Cc}\p{Cf}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function el(tag, className, ...children) {
  const e = document.createElement(tag);
  e.className = className;
  e.append(...children.map((c) => (c instanceof Node ? c : safe(c))));
  return e;
}

function shape(tag, attributes) {
  const e = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) e.setAttribute(name, value);
  return e;
}

function bytes(n) {
  let unit = 0;
  for (; n >= 999.5 && unit < 4; unit++) n /= 1000;
  return `${Number(n.toPrecision(3))} ${["B", "kB", "MB", "GB", "TB"][unit]}`;
}
const perSecond = (n) => `${bytes(n)}/s`;
const millis = (v) => (v >= 1000 ? `${(v / 1000).toFixed(1)} s` : `${v.toFixed(v >= 10 ? 0 : 2)} ms`);

const tellsFailover = (m) => m.epoch > 0 || m.standbys.length > 0 || m.conflict;
const epoch = (m) => `${m.epoch}${m.conflict ? " (conflict)" : ""}`;
const standbys = (m) => m.standbys.map((s) => `${s.node} (${s.silent ? "silent" : `${s.lag} behind`})`).join(", ") || "–";

// lane draws a member's rounds from the time start, which is negative, until now.
function lane(member, rounds, start, open) {
  const svg = shape("svg", { role: "img", "aria-label": `arrivals of ${safe(member.name)}` });
  const bar = (kind, from, to, tip) => {
    if (to <= from) return;
    const rect = shape("rect", { class: kind, x: `${100 - (100 * from) / start}%`, width: `${(100 * (from - to)) / start}%`, y: 3, height: 14 });
    rect.appendChild(shape("title", {})).textContent = `${tip} ${millis(to - from)}`;
    svg.append(rect);
  };
  for (const r of rounds) {
    const at = r.arrivals_ms[member.number];
    if (at === undefined) continue;
    bar("late", r.half_ms, at, `round ${r.number}: late by`);
    bar("waits", at, r.released_ms, `round ${r.number}: waited for`);
    svg.append(shape("rect", { class: "release", x: `${100 - (100 * r.released_ms) / start}%`, width: 1, height: 20 }));
  }
  if (member.state === "waiting") bar("waits", -member.waiting_ms, 0, "has waited for");
  else if (member.blamed) bar("late", -open, 0, "awaited for");
  return svg;
}

function barrier(b) {
  const rounds = b.rounds.slice(-Math.max(8, Math.floor(main.clientWidth / 32)));
  const open = Math.max(0, ...b.members.map((m) => m.waiting_ms));
  const start = Math.min(-1, -open, ...Object.values(rounds[0]?.arrivals_ms ?? {}));
  const lanes = el("div", "lanes", ...["Member", "Holds up", "Late", "State"].map((h) => el("small", "", h)),
    el("small", "axis", el("span", "", `${millis(-start)} ago`), el("span", "", "now")));
  for (const m of b.members) {
    const cells = [m.name, `${Math.round(100 * m.holds)}%`, millis(m.late_ms), m.state];
    lanes.append(...cells.map((c) => el("span", m.blamed ? b.verdict.level : "", c)), lane(m, rounds, start, open));
  }
  const key = (kind, mark, text) => el("span", "", el("b", kind, mark), ` ${text}`);
  const failover = tellsFailover(b) ? ` · epoch ${epoch(b)} · standbys: ${standbys(b)}` : "";
  return el("section", "",
    el("h2", "", `Barrier ${b.name} `, el("small", "", `on ${b.tracker} · height ${b.height} · round ${b.round} · ${b.rounds_per_s.toFixed(1)} rounds/s${failover}`)),
    lanes,
    el("p", "legend", key("late", "■", "keeps the others waiting"), key("waits", "■", "has arrived and waits"), key("", "|", "release")));
}

function table(title, items, style, columns) {
  if (items.length === 0) return [];
  const head = el("tr", "", ...Object.keys(columns).map((name) => el("th", "", name)));
  const rows = items.map((item) => el("tr", style(item), ...Object.values(columns).map((cell) => el("td", "", cell(item)))));
  const scroll = el("div", "scroll", el("table", "", head, ...rows));
  scroll.id = title;
  return [el("section", "", el("h2", "", title), scroll)];
}

function say(level, text) {
  verdict.className = level;
  document.title = verdict.textContent = safe(text);
}

function show(s) {
  shown = s;
  say(s.verdict.level, s.verdict.text);
  document.querySelector("#time").textContent = new Date(s.time).toLocaleTimeString();
  const scrolled = [...main.querySelectorAll(".scroll")].map((e) => [e.id, e.scrollLeft]);
  const up = (cell) => (n) => (n.state === "up" ? cell(n) : "–");
  main.replaceChildren(
    ...s.barriers.map(barrier),
    ...table("Nodes", s.nodes, (n) => (n.state === "up" ? "" : "stuck"), {
      Node: (n) => n.name, State: (n) => n.state, Sent: up((n) => perSecond(n.sent_per_s)),
      Received: up((n) => perSecond(n.received_per_s)), Queued: up((n) => bytes(n.queued)),
      "Round trip": up((n) => millis(n.round_trip_ms)), Peers: up((n) => n.peers), Lost: up((n) => n.lost), Address: (n) => n.addr,
    }),
    ...table("Objects", s.objects, (o) => (o.conflict ? "conflict" : o.lag > 2 ? "absent" : ""), {
      Object: (o) => o.name, Lag: (o) => o.lag, Furthest: (o) => o.furthest || "–", "Commits/s": (o) => o.commits_per_s.toFixed(1),
      Version: (o) => o.version, Replicas: (o) => o.replicas, Size: (o) => bytes(o.size), Master: (o) => o.master,
      ...(s.objects.some(tellsFailover) && { Standbys: standbys, Epoch: epoch }),
    }),
    ...table("Multicast", s.groups, (g) => (g.repairs_per_s + g.asked_per_s > 0 ? "absent" : ""), {
      Node: (g) => g.node, "Repairs/s": (g) => g.repairs_per_s.toFixed(1), "Asked/s": (g) => g.asked_per_s.toFixed(1),
      Sent: (g) => perSecond(g.sent_per_s), Received: (g) => perSecond(g.received_per_s),
      Evicted: (g) => g.evictions, Slowest: (g) => g.slowest || "–", Group: (g) => g.address,
    }));
  for (const [id, left] of scrolled) document.getElementById(id)?.scrollTo(left, 0);
}

async function poll() {
  try {
    const response = await fetch("/snapshot", { signal: AbortSignal.timeout(5000) });
    const s = response.status === 204 ? null : await response.json();
    if (s && !paused && s.time !== shown?.time) show(s);
    document.body.className = "";
  } catch {
    shown = null;
    document.body.className = "stale";
    say("absent", "collage top does not answer. These figures are old.");
  }
  setTimeout(poll, 250);
}

pause.onclick = () => {
  paused = !paused;
  pause.textContent = paused ? "Resume" : "Pause";
};
onresize = () => shown && show(shown);
poll();
