// The worker's side of a collection's routes: their token, and answers kept until the server has them.

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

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
  #identity = identity();

  /** `onTrouble(bool)` tells of a lost connection, and `onRefused(answer, refusal)` of an answer that was dropped. */
  constructor({ routes, collection, member, csrf }, { onTrouble, onRefused }) {
    Object.assign(this, { routes, csrf, onTrouble, onRefused });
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

  async join() {
    this.token = (await this.#call(this.routes.join, { ...this.#identity, consent: true })).token;
    localStorage.setItem(`token ${this.name}`, this.token);
  }

  forget() {
    localStorage.removeItem(`token ${this.name}`);
  }

  next(briefed) {
    return this.#call(`${this.routes.next}?${new URLSearchParams({ briefed })}`);
  }

  /** An address that an <img> can load. Only this server's pictures are asked for with the token. */
  async picture(address) {
    const { pathname } = new URL(address);
    if (!pathname.startsWith(this.routes.next.replace(/next\/$/, ""))) return address;
    return URL.createObjectURL(await this.#call(pathname, undefined, "blob"));
  }

  /** Resolves to any feedback, once all answers so far are with the server. */
  send(answers = []) {
    for (const answer of answers) localStorage.setItem(this.#key(answer), JSON.stringify(answer));
    this.#waiting.push(...answers);
    return (this.#sending ??= this.#flush().finally(() => (this.#sending = null)));
  }

  async #flush() {
    const feedback = [];
    let most = 100;
    await null; // `#sending` must be set before this can end.
    while (this.#waiting.length) {
      const batch = this.#waiting.slice(0, most);
      try {
        feedback.push(...(await this.#call(this.routes.answers, batch)).feedback);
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
  async #call(address, body, read = "json") {
    const headers = { "Content-Type": "application/json", "X-CSRFToken": this.csrf };
    if (this.token) headers.Authorization = `Bearer ${this.token}`;
    for (let failures = 1; ; failures++) {
      let wait = Math.min(500 * failures, 4000);
      try {
        const options = { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) };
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

  async next() {
    const { pictures, briefing, completion_code } = this.setup;
    const tasks = pictures.map((picture, task) => ({ task, picture, revision: 0 })).filter(({ task }) => !this.#answered.has(task));
    return { tasks, briefing, completion_code, done: !tasks.length, answered: this.#answered.size, at_most: pictures.length };
  }

  async picture(address) {
    return address;
  }

  async send(answers = []) {
    for (const { task, undo } of answers) undo ? this.#answered.delete(task) : this.#answered.add(task);
    return [];
  }
}
