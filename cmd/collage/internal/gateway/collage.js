// The client of `collage gateway`, for browsers. It needs nothing else.

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const SILENCE = 15000; // three of the gateway's heartbeats

/** Stands for a number while that passes through JSON as a string. */
const newMark = () => `${crypto.getRandomValues(new Uint32Array(4)).join("-")}:`;

/**
 * JSON.parse, with a BigInt for each integer that a Number can't hold exactly.
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  if (!/(?:^|[^\d.])\d{16}/.test(text)) return JSON.parse(text);
  const mark = newMark();
  const marked = text.replace(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${mark}${token}"` : token,
  );
  return JSON.parse(marked, (_, v) => (typeof v === "string" && v.startsWith(mark) ? BigInt(v.slice(mark.length)) : v));
}

/**
 * JSON.stringify, also for BigInts, typed arrays, NaN and the infinities.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value) {
  const mark = newMark();
  const text = JSON.stringify(value ?? null, (_, v) => {
    if (typeof v === "bigint") return mark + v;
    if (ArrayBuffer.isView(v)) return Array.from(/** @type {Uint8Array} */ (v));
    if (typeof v !== "number" || Math.abs(v) <= Number.MAX_SAFE_INTEGER) return v;
    if (Number.isFinite(v)) return mark + v.toExponential(); // or it would be read as an integer
    return Number.isNaN(v) ? "NaN" : v > 0 ? "+Inf" : "-Inf";
  });
  return text.replace(new RegExp(`"${mark}([^"]*)"`, "g"), "$1");
}

/**
 * Applies a JSON Patch in place, and returns the value, which is another if the whole was replaced.
 * @param {any} value
 * @param {{op: string, path: string, value?: unknown}[]} patch
 */
function apply(value, patch) {
  const top = { "": value };
  for (const { op, path, value: part } of patch) {
    const keys = path.split("/").map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
    const last = /** @type {string} */ (keys.pop());
    const parent = keys.reduce((/** @type {any} */ at, key) => Object.getOwnPropertyDescriptor(at, key)?.value, top);
    if (Array.isArray(parent)) parent.splice(Number(last), op === "add" ? 0 : 1, ...(op === "remove" ? [] : [part]));
    else if (op === "remove") delete parent[last];
    // An assignment to a key "__proto__" would set the prototype.
    else Object.defineProperty(parent, last, { value: part, writable: true, enumerable: true, configurable: true });
  }
  return top[""];
}

/** What the gateway has refused. The status is HTTP's, or 0 if the gateway is out of reach. */
export class GatewayError extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.name = "GatewayError";
    this.status = status;
  }
}

/**
 * @typedef {object} WatchOptions
 * @property {string} [path] a part of the object, as in "Camera.Yaw"
 * @property {(value: any, version: number | bigint) => unknown} [onChange] versions are skipped while it, or its promise, is busy
 * @property {(error: GatewayError) => void} [onError] the value is out of date, until the next onChange
 */

export class Gateway {
  #url;
  #token;

  /** @param {{url?: string | URL, token?: string}} [options] the URL is that of this module's gateway unless set */
  constructor({ url = new URL(".", import.meta.url), token = "" } = {}) {
    this.#url = String(new URL(url, import.meta.url)).replace(/\/$/, "");
    this.#token = token;
  }

  /** @returns {Promise<{name: string, node: string, id: string, version: number | bigint}[]>} */
  async list() {
    return (await this.#request("GET", this.#at(["objects"]))).objects;
  }

  /**
   * @param {string} name
   * @returns {Promise<any>}
   */
  async get(name, path = "") {
    return (await this.#request("GET", this.#at(["objects", name], { path }))).value;
  }

  /**
   * Offers the master a change.
   * @param {string} name
   * @param {string} path
   * @param {unknown} value
   * @returns {Promise<number | bigint>} the version that has it
   */
  async set(name, path, value, { add = false } = {}) {
    return (await this.#request("PUT", this.#at(["objects", name], add ? { path, add: "" } : { path }), stringify(value))).version;
  }

  /**
   * Calls a command on an object's master.
   * @param {string} name
   * @param {string} command
   * @param {unknown} [request]
   * @returns {Promise<any>}
   */
  async call(name, command, request) {
    return (await this.#request("POST", this.#at(["objects", name, "commands", command]), stringify(request))).value;
  }

  /**
   * Calls a command on a node.
   * @param {string} node its name or id
   * @param {string} command
   * @param {unknown} [request]
   * @returns {Promise<any>}
   */
  async callNode(node, command, request) {
    return (await this.#request("POST", this.#at(["nodes", node, "commands", command]), stringify(request))).value;
  }

  /**
   * Keeps a value in step, also across restarts of the gateway and the master.
   * @param {string} name
   * @param {WatchOptions} [options]
   */
  watch(name, options = {}) {
    const url = this.#at(["objects", name, "watch"], { path: options.path ?? "", paced: "" });
    const encoded = btoa(this.#token).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
    return new Watch(
      () => new WebSocket(url.replace(/^http/, "ws"), ["collage", `token.${encoded}`]),
      () => this.#request("GET", url, null, AbortSignal.timeout(5000)),
      options,
    );
  }

  /**
   * @param {string[]} steps
   * @param {Record<string, string>} [query]
   */
  #at(steps, query) {
    return `${this.#url}/${steps.map(encodeURIComponent).join("/")}${query ? `?${new URLSearchParams(query)}` : ""}`;
  }

  /**
   * @param {string} method
   * @param {string} url
   * @param {string | null} body
   */
  async #request(method, url, body = null, signal = AbortSignal.timeout(120000)) {
    const headers = new Headers(this.#token ? { Authorization: `Bearer ${this.#token}` } : {});
    const unreachable = () => {
      throw new GatewayError("the gateway does not answer, or does not allow this page's origin", 0);
    };
    const response = await fetch(url, { method, headers, body, signal }).catch(unreachable);
    const text = await response.text().catch(unreachable);
    const isJSON = response.headers.get("Content-Type") === "application/json";
    if (!response.ok || !isJSON) throw new GatewayError(isJSON ? parse(text).error : text.slice(0, 200), response.status);
    return parse(text);
  }
}

/** A value that follows an object. It is changed in place, so treat it as read-only. */
class Watch {
  /** @type {any} */
  value;
  /** @type {number | bigint} */
  version = 0;
  /** @type {GatewayError | null} */
  error = null;

  #options;
  #closed = false;
  #hangUp = () => {};

  /**
   * @param {() => WebSocket} open
   * @param {() => Promise<unknown>} probe
   * @param {WatchOptions} options
   */
  constructor(open, probe, options) {
    this.#options = options;
    this.#run(open, probe);
  }

  close() {
    this.#closed = true;
    this.#hangUp();
  }

  /**
   * @param {() => WebSocket} open
   * @param {() => Promise<unknown>} probe
   */
  async #run(open, probe) {
    for (let pause = 100; !this.#closed; pause = Math.min(2 * pause, 2000)) {
      if (await this.#follow(open())) pause = 100;
      if (this.#closed) return;
      // A browser does not say why a WebSocket was refused, but it does so for a plain request.
      const error = /** @type {GatewayError} */ (await probe().catch((e) => e));
      this.#fail(error.status === 426 ? new GatewayError("the connection to the gateway was lost", 0) : error);
      await new Promise((resolve) => setTimeout(resolve, pause * (0.5 + Math.random())));
    }
  }

  /**
   * @param {WebSocket} socket
   * @returns {Promise<boolean>} when it has ended, whether anything came
   */
  #follow(socket) {
    return new Promise((resolve) => {
      let heard = false;
      const hangUp = () => {
        clearTimeout(silence);
        socket.onmessage = socket.onclose = null;
        socket.close();
        resolve(heard);
      };
      let silence = setTimeout(hangUp, SILENCE);
      this.#hangUp = socket.onclose = hangUp;
      socket.onmessage = async ({ data }) => {
        clearTimeout(silence);
        heard = true;
        try {
          await this.#take(parse(data));
        } finally {
          if (socket.readyState === WebSocket.OPEN) socket.send("next");
          silence = setTimeout(hangUp, SILENCE);
        }
      };
    });
  }

  /** @param {any} message */
  async #take(message) {
    if (message.error) return this.#fail(new GatewayError(message.error, message.status));
    if (!message.version) return; // a heartbeat
    this.value = message.patch ? apply(this.value, message.patch) : message.value;
    this.version = message.version;
    this.error = null;
    await this.#options.onChange?.(this.value, this.version);
  }

  /** @param {GatewayError} error */
  #fail(error) {
    if (this.#closed || this.error?.message === error.message) return;
    this.error = error;
    queueMicrotask(() => this.#options.onError?.(error)); // what it throws must not end the watch
  }
}
