import { el, keyed, safe, shape, update, withAttributes } from "./dom.js";

const [main, verdict, time, pause, notice] = ["main", "#verdict", "#time", "#pause", "#notice"].map((s) => document.querySelector(s));
let paused = false;
let answers = true;
let shown = null;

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
    lanes.append(keyed(m.number, el("div", m.blamed ? b.verdict.level : "", ...cells.map((c) => el("span", "", c)), lane(m, rounds, start, open))));
  }
  const key = (kind, mark, text) => el("span", "", el("b", kind, mark), ` ${text}`);
  const failover = tellsFailover(b) ? ` · epoch ${epoch(b)} · standbys: ${standbys(b)}` : "";
  const about = `on ${b.tracker} · ${b.present} of ${b.height} members · round ${b.round} · ${b.rounds_per_s.toFixed(1)} rounds/s${failover}`;
  return keyed(`barrier ${b.name}`, el("section", "",
    el("h2", "", `Barrier ${b.name} `, el("small", "", about)),
    lanes,
    el("p", "legend", key("late", "■", "keeps the others waiting"), key("waits", "■", "has arrived and waits"), key("", "|", "release"))));
}

// A row goes by its first column.
function table(title, items, style, columns) {
  if (items.length === 0) return [];
  const cells = Object.entries(columns);
  const head = el("tr", "head", ...cells.map(([name]) => el("th", "", name)));
  const rows = items.map((item) => keyed(cells[0][1](item),
    el("tr", style(item), ...cells.map(([name, cell]) => withAttributes(el("td", "", cell(item)), { "data-label": name })))));
  const scroll = withAttributes(el("div", "scroll", el("table", "", head, ...rows)), { id: title, tabindex: 0, role: "region", "aria-label": title });
  return [keyed(title, el("section", "", el("h2", "", title), scroll))];
}

// The first finding is the headline.
function findings(all) {
  if (all.length < 2) return [];
  return [keyed("findings", el("section", "", el("h2", "", "Also"), el("ul", "", ...all.slice(1).map((f) => keyed(f.kind, el("li", f.level, f.text))))))];
}

const setText = (e, text) => update(e, [document.createTextNode(safe(text))]);

function show(s) {
  shown = s;
  verdict.className = s.verdict.level;
  setText(verdict, s.verdict.text);
  setText(time, new Date(s.time).toLocaleTimeString());
  const up = (cell) => (n) => (n.state === "up" ? cell(n) : "–");
  update(main, [
    ...findings(s.findings),
    ...s.barriers.toSorted((a, b) => a.name.localeCompare(b.name)).map(barrier),
    ...table("Nodes", s.nodes, (n) => (n.state === "up" ? "" : "stuck"), {
      Node: (n) => n.name, State: (n) => n.state, Sent: up((n) => perSecond(n.sent_per_s)),
      Received: up((n) => perSecond(n.received_per_s)), Queued: up((n) => bytes(n.queued)),
      "Round trip": up((n) => millis(n.round_trip_ms)), Peers: up((n) => n.peers), Lost: up((n) => n.lost), Address: (n) => n.addr || "–",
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
    }),
  ]);
}

// showState says whether the figures are the present ones.
function showState() {
  const text = [paused && "Paused.", !answers && "collage top does not answer."].filter(Boolean).join(" ");
  setText(notice, text && shown ? `${text} These figures are from ${time.textContent}.` : text);
  setText(pause, paused ? "Resume" : "Pause");
  document.body.className = text ? "stale" : "";
  document.title = text || verdict.textContent;
}

async function poll() {
  let s = null;
  try {
    const response = await fetch("/snapshot", { signal: AbortSignal.timeout(5000) });
    if (response.status !== 204) s = await response.json();
    answers ||= s !== null;
  } catch {
    answers = false;
  }
  setTimeout(poll, 250);
  if (s && !paused && s.time !== shown?.time) show(s);
  showState();
}

pause.onclick = () => {
  paused = !paused;
  showState();
};
window.onresize = () => shown && show(shown);
poll();
