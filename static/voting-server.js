// The worker's side of a collection's routes: their token, and answers kept until the server has them.

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/** Answers are sent once this many wait, or the first has waited this long. */
const BATCH = 4, LINGER_MS = 2500;

/** The server will never accept this request. */
export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

/** Who the address says is coming. A placeholder that Prolific has not filled in says nothing. */
function identity() {
  const query = new URLSearchParams(location.search);
  const read = (...names) => names.map((name) => query.get(name)).find((value) => value && !value.includes("{{"));
  return { worker: read("PROLIFIC_PID", "worker"), study: read("STUDY_ID"), session: read("SESSION_ID") };
}

export class Server {
  #sending = null;
  #waiting;
  #timer;
  #identity = identity();

  /** Each callback tells of one thing: a lost connection or its return, tasks that were answered too late to be
   *  votes, an answer that was refused and dropped, and a refusal that ends the work. */
  constructor({ routes, collection, member, csrf }, { onTrouble, onNotNeeded, onRefused, onFailure }) {
    Object.assign(this, { routes, member, csrf, onTrouble, onNotNeeded, onRefused, onFailure });
    this.name = JSON.stringify([collection, member ?? this.#identity.worker ?? ""]);
    this.token = localStorage.getItem(`token ${this.name}`);
    // An item for each answer, so that two tabs never write over each other's.
    this.#waiting = Object.keys(localStorage)
      .filter((key) => key.startsWith(`answer ${this.name} `))
      .map((key) => JSON.parse(localStorage.getItem(key)))
      .sort((one, other) => one.revision - other.revision);
  }

  get unsent() {
    return this.#waiting.length;
  }

  /** A new study or session on Prolific is joined anew, and earns its own code. */
  get joined() {
    const before = this.recall("session");
    return Boolean(this.token) && (!before || !this.#identity.session || before === this.#session);
  }

  get #session() {
    return `${this.#identity.study} ${this.#identity.session}`;
  }

  async join() {
    if (!this.joined) {
      if (this.token) await this.flush().catch(() => {}); // What an earlier session still owes.
      this.token = null;
      this.token = (await this.#call(this.routes.join, { ...this.#identity, consent: true })).token;
      localStorage.setItem(`token ${this.name}`, this.token);
    }
    if (this.#identity.session) this.remember("session", this.#session);
  }

  remember(what, value) {
    localStorage.setItem(`${what} ${this.name}`, JSON.stringify(value));
  }

  recall(what) {
    return JSON.parse(localStorage.getItem(`${what} ${this.name}`));
  }

  forget() {
    localStorage.removeItem(`token ${this.name}`);
  }

  next(briefed) {
    return this.#call(`${this.routes.next}?${new URLSearchParams({ briefed })}`);
  }

  /** A page of the worker's own answers. */
  given(cursor) {
    return this.#call(`${this.routes.answers}?${new URLSearchParams({ limit: 48, ...(cursor && { cursor }) })}`);
  }

  /** An address that an <img> can load. Only this server's pictures are asked for with the token. */
  async picture(address) {
    const { pathname } = new URL(address);
    if (!pathname.startsWith(this.routes.next.replace(/next\/$/, ""))) return address;
    return URL.createObjectURL(await this.#call(pathname, undefined, "blob"));
  }

  /** Whether the server can be reached is what tells a broken picture from a lost connection. Waits until it can. */
  async reached() {
    let lost = !navigator.onLine;
    await this.#call(`${this.routes.answers}?limit=1`, undefined, "json", () => (lost = true));
    return !lost;
  }

  /** Keeps answers in the browser until a few can go together. */
  keep(answers) {
    for (const answer of answers) localStorage.setItem(this.#key(answer), JSON.stringify(answer));
    this.#waiting.push(...answers);
    const send = () => this.flush().catch(this.onFailure);
    // A member may have signed out, and must hear of that at once.
    if (this.member || this.#waiting.length >= BATCH) send();
    else this.#timer ??= setTimeout(send, LINGER_MS);
  }

  /** Resolves to any feedback, once all answers so far are with the server. */
  flush() {
    this.#timer = clearTimeout(this.#timer);
    return (this.#sending ??= this.#flush().finally(() => (this.#sending = null)));
  }

  async #flush() {
    const feedback = [];
    let most = 100;
    await null; // `#sending` must be set before this can end.
    while (this.#waiting.length) {
      const batch = this.#waiting.slice(0, most);
      try {
        const reply = await this.#call(this.routes.answers, batch);
        feedback.push(...reply.feedback);
        if (reply.not_needed.length) this.onNotNeeded(reply.not_needed);
      } catch (refusal) {
        // A replaced link keeps its answers for the new one. A bad answer must not take good ones with it.
        if (refusal.status !== 400) throw refusal;
        most = 1;
        if (batch.length > 1) continue;
        this.onRefused(batch[0], refusal);
      }
      for (const answer of this.#waiting.splice(0, batch.length)) localStorage.removeItem(this.#key(answer));
    }
    return feedback;
  }

  #key({ task, revision }) {
    return `answer ${this.name} ${task} ${revision}`;
  }

  /** Tries until the server answers or refuses. */
  async #call(address, body, read = "json", onLost = () => {}) {
    const headers = { "Content-Type": "application/json", "X-CSRFToken": this.csrf };
    if (this.token) headers.Authorization = `Bearer ${this.token}`;
    for (let failures = 1; ; failures++) {
      let wait = Math.min(500 * failures, 4000);
      try {
        const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body), keepalive: Boolean(body) };
        const response = await fetch(address, { ...options, signal: AbortSignal.timeout(30000) });
        if (response.status < 500 && response.status !== 429) {
          const content = await (response.ok ? response[read]() : response.json());
          this.onTrouble(false);
          if (response.ok) return content;
          throw new Refusal(response.status, content.detail);
        }
        // A picture that the server keeps failing on is broken. The worker can say so.
        if (read === "blob" && response.status === 500) throw new Refusal(500, "");
        wait = 1000 * response.headers.get("Retry-After") || wait;
      } catch (error) {
        if (error instanceof Refusal) throw error;
      }
      onLost();
      this.onTrouble(true);
      await sleep(wait);
    }
  }
}

/** Stands in for the server in an admin's preview. */
export class Preview {
  unsent = 0;
  #answered = new Set();

  constructor(setup) {
    this.setup = setup;
  }

  async join() {}

  remember() {}

  recall() {}

  async reached() {
    return true;
  }

  async next() {
    const { pictures, briefing, completion_code } = this.setup;
    const tasks = pictures.map((picture, task) => ({ task, picture, revision: 0 })).filter(({ task }) => !this.#answered.has(task));
    return { tasks, briefing, completion_code, done: !tasks.length, answered: this.#answered.size, skipped: 0, at_most: pictures.length };
  }

  async picture(address) {
    return address;
  }

  keep(answers) {
    for (const { task, undo } of answers) undo ? this.#answered.delete(task) : this.#answered.add(task);
  }

  async flush() {
    return [];
  }
}
