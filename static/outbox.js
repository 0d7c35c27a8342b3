// Sends answers one at a time, in order, and keeps each until the server has it, even if the tab is closed.
// Every answer carries the time when it was given, so the server knows one that is late or comes twice.

const TROUBLES = {
  away: "Not saved yet: the server can't be reached. Your answers are kept in this browser, and are sent as soon as it can.",
  denied: "Not saved: you are signed out, or may no longer label here. Load the page again; your answers are kept in this browser.",
  refused: "An answer was refused, as its image or choice has changed. Load the page again.",
  gone: "This was deleted, or you no longer have access to it. The answers that were waiting can't be saved.",
};

const { user, csrf } = document.body.dataset;
const PREFIX = `outbox ${user} `;

/** Each answer is an item of its own, so that two tabs never overwrite each other's. */
function stored() {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
  return names.map((name) => ({ name, ...JSON.parse(localStorage[name]) })).sort((one, other) => one.given - other.given);
}

export const waitingUrls = () => [...new Set(stored().map(({ url }) => url))];

export class Outbox {
  #sending = false;
  #failures = 0;
  /** "", or a name in TROUBLES. */
  state = "";
  #refused = false;

  /** `onChange(reply)` is called after every attempt, with the server's reply if there was one. */
  constructor(url, onChange) {
    Object.assign(this, { url, onChange });
  }

  get waiting() {
    return stored().filter(({ url }) => url === this.url);
  }

  get trouble() {
    return TROUBLES[this.state] ?? "";
  }

  /** `given` is in milliseconds, by the server's clock. */
  add(image, answer, given) {
    localStorage[`${PREFIX}${given} ${image}`] = JSON.stringify({ url: this.url, page: location.pathname, image, answer, given });
    this.send();
  }

  discard() {
    for (const { name } of this.waiting) localStorage.removeItem(name);
  }

  async send() {
    if (this.#sending) return;
    this.#sending = true;
    for (let entry; (entry = this.waiting[0]); ) {
      // Tabs take turns. Over plain HTTP there are no locks, and an answer may be sent twice, to no harm.
      const attempt = () => (entry.name in localStorage ? this.#post(entry) : null);
      this.onChange(await (navigator.locks?.request(PREFIX + this.url, attempt) ?? attempt()));
      if (this.#failures) await new Promise((wake) => setTimeout(wake, Math.min(500 * this.#failures, 4000)));
    }
    this.#sending = false;
    if (this.#failures) {
      // Another tab has sent the rest.
      this.#failures = 0;
      this.state = "";
      this.onChange(null);
    }
  }

  async #post({ name, image, answer, given }) {
    const response = await fetch(this.url, {
      method: "POST",
      body: new URLSearchParams({ image, answer, given }),
      headers: { "X-CSRFToken": csrf },
      signal: AbortSignal.timeout(20000),
    }).catch(() => null);
    const reply = response?.ok ? await response.json().catch(() => null) : null;
    this.#failures += 1;
    if (reply || response?.status === 400) {
      // A refusal will never succeed, and must not hold up the rest.
      localStorage.removeItem(name);
      this.#refused ||= !reply;
      this.#failures = 0;
      this.state = this.#refused ? "refused" : "";
    } else if (response?.status === 404) {
      this.discard();
      this.#failures = 0;
      this.state = "gone";
    } else this.state = response?.redirected || response?.status === 403 ? "denied" : "away";
    return reply;
  }
}
