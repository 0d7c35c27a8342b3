// Sends answers one at a time, in order, and keeps each until the server has it: also across a reload.

export class Outbox {
  #sending = false;
  #failures = 0;

  /** `onChange(reply)` is called after every attempt, with the server's reply if there was one. */
  constructor({ saveUrl, user, csrf }, onChange) {
    Object.assign(this, { saveUrl, csrf, onChange, trouble: "" });
    this.name = `outbox ${user} ${saveUrl}`;
    this.waiting = JSON.parse(sessionStorage.getItem(this.name) ?? "[]");
    addEventListener("beforeunload", (event) => this.waiting.length && this.trouble && event.preventDefault());
  }

  add(entry) {
    this.waiting.push(entry);
    this.#store();
    this.send();
  }

  async send() {
    if (this.#sending) return;
    this.#sending = true;
    while (this.waiting.length) {
      const response = await this.#post(this.waiting[0]);
      const reply = response?.ok ? await response.json().catch(() => null) : null;
      if (reply || response?.status === 400) {
        // A refusal will never succeed, and must not hold up the rest.
        this.refused = this.refused || !reply;
        this.waiting.shift();
        this.#store();
        this.#failures = 0;
        this.trouble = this.refused ? "A label was refused, as the synset has changed. Load the page again." : "";
      } else {
        const denied = response && (response.redirected || [403, 404].includes(response.status));
        this.trouble = denied
          ? "Not saved: you are signed out, or may no longer label here. Load the page again; your labels are kept."
          : "Not saved yet: the server can't be reached. Trying again; you can go on labelling.";
        this.#failures += 1;
      }
      this.onChange(reply);
      if (this.#failures) await new Promise((wake) => setTimeout(wake, Math.min(500 * this.#failures, 4000)));
    }
    this.#sending = false;
  }

  #post(entry) {
    return fetch(this.saveUrl, {
      method: "POST",
      body: new URLSearchParams(entry),
      headers: { "X-CSRFToken": this.csrf },
      signal: AbortSignal.timeout(20000),
    }).catch(() => null);
  }

  #store() {
    sessionStorage.setItem(this.name, JSON.stringify(this.waiting));
  }
}
