// Ticking all the tags that apply. Few have a key each. Many are searched, and the likely ones come first.
//
//   const ticks = new Ticks(element, (values, event) => …);
//   ticks.options = [{ value, label, definition }, …];
//   ticks.show(tickedValues, likelyValues);  // for each image
//   ticks.press(event);  // from the page's keydown, to learn whether it took the key

import { element, matching } from "./picker.js";

const KEYS = [..."1234567890-="];
const SHOWN = 50;

export class Ticks {
  #options = [];
  #ticked = new Set();
  /** In the order for this image, and as listed now. */
  #ordered = [];
  #listed = [];
  #active = 0;
  #keys = KEYS;

  constructor(root, onDone) {
    this.input = element("input", {
      type: "search", ariaLabel: "Search the tags", placeholder: "Search the tags",
      autocomplete: "off", autocapitalize: "none", spellcheck: false,
    });
    this.list = element("div", { role: "group", ariaLabel: "Tick all that apply" });
    this.done = element("button", { className: "primary" });
    // The second half of a double click would answer for an image that nobody has looked at.
    this.done.onclick = (event) => event.detail < 2 && onDone([...this.#ticked], event);
    this.input.oninput = () => this.#search();
    // A click leaves the focus where it is, so that Enter still goes on.
    this.list.onmousedown = this.done.onmousedown = (event) => event.preventDefault();
    root.classList.add("ticks");
    root.replaceChildren(this.input, this.list, this.done);
  }

  set options(options) {
    this.#options = options;
    this.input.hidden = options.length <= KEYS.length;
    // In the search field a digit is a key only if no name starts with one.
    this.#keys = this.input.hidden ? KEYS : options.some(({ label }) => /^\d/.test(label)) ? [] : KEYS.slice(0, 9);
    this.show([]);
  }

  show(ticked, likely = []) {
    this.#ticked = new Set(ticked);
    const first = this.input.hidden ? [] : [...ticked, ...likely];
    const place = ({ value }) => (first.includes(value) ? first.indexOf(value) : first.length);
    this.#ordered = [...this.#options].sort((one, other) => place(one) - place(other));
    this.#clear();
    // On a phone the keyboard would cover the picture.
    if (matchMedia("(pointer: fine)").matches) this.input.focus({ preventScroll: true });
  }

  press(event) {
    const typing = event.target === this.input, text = typing && this.input.value.trim();
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return false;
    if (!typing && event.target.closest("input, textarea, dialog")) return false;
    const keyed = !text && this.#listed[this.#keys.indexOf(event.key)];
    const step = text && { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (keyed) event.repeat || this.#toggle(keyed);
    else if (step) this.#activate(this.#active + step);
    else if (event.key === "Enter" && text) this.#toggle(this.#listed[this.#active]);
    else if (event.key === "Enter" && (this.list.contains(event.target) || !event.target.closest("a, summary, button:not(.tile)"))) event.repeat || this.done.click();
    else if (event.key === "Escape" && typing) text ? this.#clear() : this.input.blur();
    else if (event.key === "/" && !typing && !this.input.hidden) this.input.focus();
    else return false;
    event.preventDefault();
    return true;
  }

  #toggle(option) {
    if (!option || this.done.disabled) return;
    if (!this.#ticked.delete(option.value)) this.#ticked.add(option.value);
    if (!this.input.value) return this.#draw();
    // What was searched for joins the top of the list, behind those that have keys.
    const place = this.#ordered.indexOf(option);
    if (place > this.#keys.length) this.#ordered.splice(this.#keys.length, 0, ...this.#ordered.splice(place, 1));
    this.#clear();
  }

  #clear() {
    this.input.value = "";
    this.#search();
  }

  #search() {
    const text = this.input.value.trim(), found = matching(this.#ordered, text);
    this.#listed = found.slice(0, SHOWN);
    const more = found.length - this.#listed.length;
    const rest = more ? `${more.toLocaleString("en")} more: search to find them.` : found.length ? "" : "No tag matches.";
    this.list.replaceChildren(...this.#listed.map((option, place) => this.#box(option, text ? "" : this.#keys[place])));
    if (rest) this.list.append(element("p", { className: "muted small" }, rest));
    this.list.scrollTop = 0;
    if (text) this.#activate(0);
    this.#draw();
  }

  #box(option, key) {
    const box = element("button", { role: "checkbox", title: option.definition ?? "" }, element("span", {}, option.label));
    if (key) box.append(element("kbd", { className: "wide-only", ariaHidden: true }, key));
    box.onclick = () => this.#toggle(option);
    return box;
  }

  #activate(place) {
    this.#active = Math.max(Math.min(place, this.#listed.length - 1), 0);
    [...this.list.children].forEach((box, index) => box.classList.toggle("active", index === this.#active));
    this.list.children[this.#active].scrollIntoView({ block: "nearest" });
  }

  #draw() {
    this.#listed.forEach(({ value }, place) => (this.list.children[place].ariaChecked = this.#ticked.has(value)));
    const names = this.#options.filter(({ value }) => this.#ticked.has(value)).map(({ label }) => label);
    const words = element("span", { className: "clip" }, names.length ? `Done: ${names.join(", ")}` : "None of these");
    this.done.replaceChildren(words, element("kbd", { className: "wide-only" }, "Enter"));
  }
}
